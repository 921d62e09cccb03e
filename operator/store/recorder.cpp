#include "operator/store/recorder.hpp"

#include <utility>

#include "log/log.hpp"

namespace giveway::controller {
namespace {

// Less urgent writes leave threads free for more urgent ones, and two for events and the like.
constexpr std::array kMostUnderWay{Store::kMostAtOnce - 2, Store::kMostAtOnce / 2, 2};
constexpr Duration kBackgroundPace{25};
constexpr Duration kDecisionsWake{100};  // long enough for a victim to leave and its preemptor to start
constexpr Duration kLongestHush{1000};
constexpr Duration kWriteRetryDelay{500};
constexpr Duration kRefusalDelay = std::chrono::seconds{30};
constexpr int kUnprocessable = 422;

}  // namespace

bool isNewer(const std::string& resourceVersion, const std::string& than) {
  return resourceVersion.size() != than.size() ? resourceVersion.size() > than.size()
                                               : resourceVersion > than;
}

void Recorder::observe(const kube::Kind& kind, const api::Metadata& metadata, const api::Summary& summary,
                       std::function<Draft()> compose, const std::function<std::string()>& storedStatus) {
  const auto [found, isNew] = entries_.try_emplace(metadata.uid);
  Entry& entry = found->second;
  entry.object = {kind, metadata.space, metadata.name};
  entry.compose = std::move(compose);
  if (!isNewer(metadata.resourceVersion, entry.resourceVersion)) return;
  entry.resourceVersion = metadata.resourceVersion;
  entry.generation = metadata.generation;
  if (isNew) {
    entry.recorded = storedStatus();
    for (const api::Condition& each : summary.conditions)
      entry.transitions[each.type] = {each.status, each.lastTransitionTime.value_or(clock_.wall())};
  }
  // Most changes of a spec cause a write anyway, and the first status always comes.
  if (!entry.recorded.empty() && summary.observedGeneration != metadata.generation)
    mark(metadata.uid, Urgency::Background);
  // A former leader's last write may arrive late.
  if (!isNew && !entry.writing && !entry.recorded.empty() && entry.recorded != storedStatus()) {
    entry.recorded.clear();
    mark(metadata.uid, Urgency::Change);
  }
  if (std::exchange(entry.outdated, false)) enqueue(metadata.uid, entry);
}

api::Summary Recorder::stamp(const std::string& uid, api::Summary summary) {
  Entry& entry = entries_.at(uid);
  auto before = std::exchange(entry.transitions, {});
  summary.observedGeneration = entry.generation;
  for (api::Condition& each : summary.conditions) {
    const auto& [status, since] = before[each.type];
    each.lastTransitionTime =
        std::chrono::floor<std::chrono::seconds>(status == each.status ? since : clock_.wall());
    each.observedGeneration = entry.generation;
    entry.transitions[each.type] = {each.status, *each.lastTransitionTime};
  }
  return summary;
}

void Recorder::forget(const std::string& uid) { entries_.erase(uid); }

void Recorder::mark(const std::string& uid, Urgency urgency, Duration delay) {
  if (delay > Duration{}) {
    delayed_.emplace(clock_.steady() + delay, std::pair(uid, urgency));
    return;
  }
  const auto found = entries_.find(uid);
  if (found == entries_.end() || (found->second.wanted && *found->second.wanted <= urgency)) return;
  found->second.wanted = urgency;
  enqueue(uid, found->second);
}

void Recorder::enqueue(const std::string& uid, const Entry& entry) {
  if (entry.wanted && !entry.writing && !entry.outdated)
    queues_.at(static_cast<std::size_t>(*entry.wanted)).push_back(uid);
}

Time Recorder::flush() {
  const Time now = clock_.steady();
  while (!delayed_.empty() && delayed_.begin()->first <= now) {
    const auto [uid, urgency] = delayed_.extract(delayed_.begin()).mapped();
    mark(uid, urgency);
  }
  Time wake = delayed_.empty() ? kNever : delayed_.begin()->first;
  for (std::size_t level = 0; level < queues_.size(); ++level) {
    const auto urgency = static_cast<Urgency>(level);
    auto& queue = queues_.at(level);
    while (!queue.empty() && underWay_ < kMostUnderWay.at(level)) {
      const Time turn = std::max(nextBackground_, calmAt_);
      if (urgency == Urgency::Background && now < turn) return std::min(wake, turn);
      const std::string uid = std::move(queue.front());
      queue.pop_front();
      const auto found = entries_.find(uid);
      if (found == entries_.end() || found->second.wanted != urgency || found->second.writing ||
          found->second.outdated)
        continue;
      write(uid, found->second);
      if (urgency == Urgency::Decision) {
        if (now > calmAt_ + kDecisionsWake) busySince_ = now;
        calmAt_ = std::min(now + kDecisionsWake, busySince_ + kLongestHush);
      }
      if (urgency == Urgency::Background && found->second.writing) nextBackground_ = now + kBackgroundPace;
    }
  }
  return wake;
}

void Recorder::write(const std::string& uid, Entry& entry) {
  const Urgency urgency = *std::exchange(entry.wanted, std::nullopt);
  Draft draft = entry.compose();
  if (draft.json.empty() || draft.json == entry.recorded || (draft.canWait && !entry.recorded.empty()))
    return;
  entry.writing = true;
  ++underWay_;
  std::string patch = R"([{"op":"replace","path":"/metadata/resourceVersion","value":")" +
                      entry.resourceVersion + R"("},{"op":"add","path":"/status","value":)" + draft.json +
                      "}]";
  store_.submit({Verb::PatchStatus, entry.object, std::move(patch)},
                [this, uid, sent = entry.resourceVersion, draft = std::move(draft), urgency](
                    const Answer& answer) mutable { finish(uid, sent, std::move(draft), urgency, answer); });
}

void Recorder::finish(const std::string& uid, const std::string& sentVersion, Draft draft, Urgency urgency,
                      const Answer& answer) {
  --underWay_;
  const auto found = entries_.find(uid);
  if (found == entries_.end()) return;
  Entry& entry = found->second;
  entry.writing = false;
  if (answer.reply.ok()) {
    if (isNewer(answer.resourceVersion, entry.resourceVersion))
      entry.resourceVersion = answer.resourceVersion;
    entry.recorded = std::move(draft.json);
    enqueue(uid, entry);
    if (draft.onRecorded) draft.onRecorded();
    return;
  }
  // What is stored is now unknown. Even a conflict may mean that this write succeeded, and was then sent
  // again.
  entry.recorded.clear();
  const int status = answer.reply.status;
  if (status == kConflict || status == kNotFound) {
    entry.outdated = entry.resourceVersion == sentVersion;
    entry.wanted = std::min(entry.wanted.value_or(urgency), urgency);
  } else {
    log::warning("cannot write a status; will try again", {{"error", answer.reply.error}});
    const bool isRefused =
        status == kUnprocessable || answer.reply.error.find("too large") != std::string::npos;
    mark(uid, urgency, isRefused ? kRefusalDelay : kWriteRetryDelay);
  }
  enqueue(uid, entry);
}

}  // namespace giveway::controller
