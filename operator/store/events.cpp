#include "operator/store/events.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "log/log.hpp"

namespace giveway::controller {
namespace {

constexpr std::size_t kMostWaiting = 1000;

}  // namespace

void Events::emit(const char* kind, const api::Metadata& about, Severity severity, const std::string& reason,
                  const std::string& message) {
  log::info(reason, {{"kind", kind}, {"name", about.qualifiedName()}, {"detail", message}});
  std::string topic = about.uid + reason;
  if (waiting_.size() >= kMostWaiting || !topics_.insert(topic).second) return;
  const Time now = clock_.wall();
  const std::string second = formatTime(std::chrono::floor<std::chrono::seconds>(now));
  // With a unique name, a request that is sent twice cannot make two Events.
  const std::string name = fmt::format("{}.{:x}.{:x}", about.uid, now.time_since_epoch().count(), ++serial_);
  const nlohmann::json event{{"apiVersion", "v1"},
                             {"kind", "Event"},
                             {"metadata", {{"name", name}}},
                             {"involvedObject",
                              {{"apiVersion", api::kApiVersion},
                               {"kind", kind},
                               {"namespace", about.space},
                               {"name", about.name},
                               {"uid", about.uidInStore()}}},
                             {"type", severity == Severity::Warning ? "Warning" : "Normal"},
                             {"reason", reason},
                             {"message", message},
                             {"source", {{"component", api::kOperatorName}}},
                             {"firstTimestamp", second},
                             {"lastTimestamp", second},
                             {"count", 1}};
  const kube::ObjectRef object{{"v1", "events"}, about.space.empty() ? "default" : about.space, name};
  waiting_.push_back(
      {std::move(topic),
       {Verb::Create, object, event.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)}});
}

void Events::flush() {
  if (busy_ || waiting_.empty()) return;
  busy_ = true;
  topics_.erase(waiting_.front().topic);
  store_.submit(std::move(waiting_.front().request), [this](const Answer& answer) {
    busy_ = false;
    if (!answer.reply.ok()) log::warning("cannot create an event", {{"error", answer.reply.error}});
  });
  waiting_.pop_front();
}

}  // namespace giveway::controller
