#include "operator/store/installation.hpp"

#include <nlohmann/json.hpp>

#include "api/json.hpp"
#include "log/log.hpp"

namespace giveway::controller {
namespace {

constexpr std::int64_t kBlock = 1000;  // a restart skips at most about this many ids
constexpr Duration kIdsRetryDelay = std::chrono::seconds{1};

}  // namespace

Installation::Installation(Store& store, const Clock& clock, std::string space)
    : store_(store), clock_(clock), object_{{"v1", "configmaps"}, std::move(space), "giveway-state"} {}

void Installation::skipTo(JobId firstUnused) { next_ = std::max(next_, number(firstUnused)); }

std::optional<JobId> Installation::take(int count) {
  wanted_ = next_ + count > limit_ ? count : 0;
  if (wanted_ > 0) return std::nullopt;
  return JobId{std::exchange(next_, next_ + count)};
}

Time Installation::work() {
  if (busy_ || (known_ && limit_ - next_ >= wanted_ + kBlock / 4)) return kNever;
  if (clock_.steady() < notBefore_) return notBefore_;
  busy_ = true;
  if (known_) {
    record();
  } else {
    store_.submit({Verb::Get, object_}, [this](const Answer& answer) { read(answer); });
  }
  return kNever;
}

void Installation::read(const Answer& answer) {
  busy_ = false;
  if (!answer.reply.ok() && answer.reply.status != kNotFound) return fail(answer);
  known_ = true;
  resourceVersion_ = answer.resourceVersion;
  if (!answer.reply.ok()) return;
  try {
    const nlohmann::json data = api::parseJson(answer.reply.body).at("data");
    // All ids below this may be in use by whoever recorded them.
    const std::int64_t recorded = std::stoll(data.at("nextJobId").get<std::string>());
    if (id_.empty()) foundLimit_ = recorded;
    if (recorded > limit_) next_ = limit_ = std::max(next_, recorded);
    id_ = data.at("installation").get<std::string>();
  } catch (const std::exception& error) {
    fail({.reply = {.error = "the ConfigMap " + object_.name +
                             " needs the keys installation and nextJobId: " + error.what()}});
  }
}

void Installation::record() {
  const std::int64_t limit = next_ + wanted_ + kBlock;
  const std::string id = id_.empty() ? formatTime(clock_.wall()) : id_;
  const nlohmann::json body{{"apiVersion", "v1"},
                            {"kind", "ConfigMap"},
                            {"metadata", {{"name", object_.name}, {"resourceVersion", resourceVersion_}}},
                            {"data", {{"installation", id}, {"nextJobId", std::to_string(limit)}}}};
  store_.submit({resourceVersion_.empty() ? Verb::Create : Verb::Replace, object_, body.dump()},
                [this, limit, id](const Answer& answer) {
                  busy_ = false;
                  if (!answer.reply.ok()) return fail(answer);
                  resourceVersion_ = answer.resourceVersion;
                  limit_ = limit;
                  id_ = id;
                });
}

void Installation::fail(const Answer& answer) {
  log::warning("cannot record job ids; will try again", {{"error", answer.reply.error}});
  known_ = false;
  notBefore_ = clock_.steady() + kIdsRetryDelay;
}

}  // namespace giveway::controller
