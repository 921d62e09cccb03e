#include "operator/store/leadership.hpp"

#include <nlohmann/json.hpp>

#include "api/calls.hpp"
#include "api/json.hpp"
#include "log/log.hpp"
#include "operator/store/recorder.hpp"

#include <sstream>

namespace giveway::controller {

namespace {

constexpr const char* kGapsAnnotation = "giveway.dev/forgotten";

std::int64_t markIn(const api::Labels& annotations) {
  const auto mark = annotations.find(api::kMarkAnnotation);
  return mark != annotations.end() ? std::strtoll(mark->second.c_str(), nullptr, 10) : 0;
}

}  // namespace

Leadership::Leadership(Store& store, const Clock& clock, std::string space, Candidate candidate)
    : store_(store),
      clock_(clock),
      object_{{"coordination.k8s.io/v1", "leases"}, std::move(space), "giveway-operator"},
      candidate_(std::move(candidate)) {}

Time Leadership::work() {
  if (busy_ || deposed_) return kNever;
  if (clock_.steady() < nextCall_) return nextCall_;
  busy_ = true;
  if (mayClaim_) {
    claim();
  } else {
    store_.submit({Verb::Get, object_, "", patience()}, [this](const Answer& answer) { read(answer); });
  }
  return kNever;
}

void Leadership::read(const Answer& answer) {
  if (!answer.reply.ok() && answer.reply.status != kNotFound) return retry(answer);
  busy_ = false;
  const auto none = nlohmann::json::object();
  const nlohmann::json lease = answer.reply.ok() ? api::parseJson(answer.reply.body) : none;
  const nlohmann::json spec = lease.value("spec", none);
  api::Labels annotations = api::read<api::Metadata>(lease.value("metadata", none)).annotations;
  const std::string holder = spec.value("holderIdentity", "");
  const bool isOwn = holder == candidate_.identity;
  // A store that has gone back in time was restored from a backup.
  if (term_ != 0 &&
      (!isOwn || isNewer(resourceVersion_, answer.resourceVersion) || markIn(annotations) < mark_)) {
    deposed_ = true;
    return;
  }
  if (std::exchange(resourceVersion_, answer.resourceVersion) != answer.resourceVersion)
    unchangedSince_ = clock_.steady();
  // A Lease that someone deleted does not end its holder's claim.
  if (answer.reply.ok() && std::exchange(holder_, holder) != holder && !holder.empty() && !isOwn)
    log::info("standing by", {{"leader", holder}});
  if (term_ == 0 && answer.reply.ok()) readMarks(std::move(annotations));
  transitions_ = spec.value("leaseTransitions", -1) + (isOwn ? 0 : 1);
  const Duration duration = std::max<Duration>(std::chrono::seconds{spec.value("leaseDurationSeconds", 0)},
                                               candidate_.leaseDuration);
  mayClaim_ = isOwn || holder_.empty() || clock_.steady() >= unchangedSince_ + duration;
  if (mayClaim_) holder_.clear();
  nextCall_ = clock_.steady() + (mayClaim_ ? Duration{} : candidate_.leaseDuration / 15);
}

void Leadership::readMarks(api::Labels annotations) {
  mark_ = foundMark_ = markIn(annotations);
  gaps_.clear();
  if (annotations[api::kRestoredAnnotation] == "true") noticeGoingBack("the Lease's annotation");
  std::istringstream gaps(annotations[kGapsAnnotation]);
  for (std::int64_t from = 0, until = 0; gaps >> from >> until;) gaps_.emplace_back(from, until);
}

bool Leadership::showsGoingBack(std::int64_t witnessed) const {
  return foundMark_ != 0 && witnessed > foundMark_ && (!isMarking() || witnessed < firstMark_);
}

void Leadership::noticeGoingBack(const std::string& sign) {
  if (std::exchange(hasGoneBack_, true)) return;
  isCatchingUp_ = true;
  log::warning("etcd has gone back in time, as after a restore; the nodes' and the history's word is taken",
               {{"shownBy", sign}});
}

std::int64_t Leadership::nextMark() const {
  return std::max(mark_ + 1, clock_.wall().time_since_epoch().count());
}

bool Leadership::hasForgotten(std::int64_t mark) const {
  if (hasGoneBack_ && mark >= foundMark_ && (!isMarking() || mark < firstMark_)) return true;
  return std::ranges::any_of(gaps_, [&](const auto& gap) { return mark >= gap.first && mark < gap.second; });
}

void Leadership::beginMarking() {
  isCatchingUp_ = false;
  if (!std::exchange(wantsMarks_, true)) nextCall_ = {};
}

// The leader acts for only two thirds of the Lease's duration, so it stops well before another may take over.
void Leadership::claim() {
  const std::int64_t mark = wantsMarks_ ? nextMark() : mark_;
  store_.submit(write(candidate_.identity, mark), [this, mark,
                                                   sentAt = clock_.steady()](const Answer& answer) {
    if (!answer.reply.ok()) return retry(answer);
    busy_ = false;
    resourceVersion_ = answer.resourceVersion;
    holdsUntil_ = sentAt + candidate_.leaseDuration * 2 / 3;
    if (std::exchange(mark_, mark) != mark && !isMarking()) firstMark_ = mark;
    nextCall_ = sentAt + (wantsMarks_ && !isMarking() ? Duration{} : candidate_.leaseDuration / 5);
    if (term_ != 0) return;
    term_ = std::stoll(resourceVersion_);  // unlike leaseTransitions, it grows even if the Lease is deleted
    log::info("leading", {{"identity", candidate_.identity}});
  });
}

Request Leadership::write(const std::string& holder, std::int64_t mark) const {
  std::string gaps;
  for (const auto& [from, until] : gaps_) gaps += std::to_string(from) + " " + std::to_string(until) + " ";
  if (hasGoneBack_ && mark != foundMark_)
    gaps += std::to_string(foundMark_) + " " + std::to_string(isMarking() ? firstMark_ : mark);
  std::string renewTime = formatTime(std::chrono::floor<std::chrono::seconds>(clock_.wall()));
  renewTime.insert(renewTime.size() - 1, ".000000");
  const nlohmann::json body{
      {"apiVersion", object_.kind.apiVersion},
      {"kind", "Lease"},
      {"metadata",
       {{"name", object_.name},
        {"resourceVersion", resourceVersion_},
        // Makes each write differ: the API server skips one that changes nothing.
        {"annotations",
         {{"giveway.dev/follows", resourceVersion_},
          {api::kMarkAnnotation, std::to_string(mark)},
          {kGapsAnnotation, gaps},
          {api::kRestoredAnnotation, hasGoneBack_ && mark == foundMark_ ? "true" : "false"}}}}},
      {"spec",
       {{"holderIdentity", holder},
        {"leaseDurationSeconds", std::chrono::ceil<std::chrono::seconds>(candidate_.leaseDuration).count()},
        {"leaseTransitions", transitions_},
        {"renewTime", renewTime}}}};
  return {resourceVersion_.empty() ? Verb::Create : Verb::Replace, object_, body.dump(), patience()};
}

Request Leadership::resignation() const { return write("", mark_); }

void Leadership::retry(const Answer& answer) {
  const bool overtaken = answer.reply.status == kConflict || answer.reply.status == kNotFound;
  if (!overtaken) log::warning("cannot reach the Lease; will try again", {{"error", answer.reply.error}});
  busy_ = false;
  mayClaim_ = false;
  nextCall_ = clock_.steady() + (overtaken ? Duration{50} : candidate_.leaseDuration / 15);
}

}  // namespace giveway::controller
