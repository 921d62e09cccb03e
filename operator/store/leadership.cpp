#include "operator/store/leadership.hpp"

#include <nlohmann/json.hpp>

#include "api/json.hpp"
#include "log/log.hpp"
#include "operator/store/recorder.hpp"

namespace giveway::controller {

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
  const nlohmann::json spec =
      answer.reply.ok() ? api::parseJson(answer.reply.body).value("spec", none) : none;
  const std::string holder = spec.value("holderIdentity", "");
  const bool isOwn = holder == candidate_.identity;
  // A store that has gone back in time was restored from a backup.
  if (term_ != 0 && (!isOwn || isNewer(resourceVersion_, answer.resourceVersion))) {
    deposed_ = true;
    return;
  }
  if (std::exchange(resourceVersion_, answer.resourceVersion) != answer.resourceVersion)
    unchangedSince_ = clock_.steady();
  // A Lease that someone deleted does not end its holder's claim.
  if (answer.reply.ok() && std::exchange(holder_, holder) != holder && !holder.empty() && !isOwn)
    log::info("standing by", {{"leader", holder}});
  transitions_ = spec.value("leaseTransitions", -1) + (isOwn ? 0 : 1);
  const Duration duration = std::max<Duration>(std::chrono::seconds{spec.value("leaseDurationSeconds", 0)},
                                               candidate_.leaseDuration);
  mayClaim_ = isOwn || holder_.empty() || clock_.steady() >= unchangedSince_ + duration;
  if (mayClaim_) holder_.clear();
  nextCall_ = clock_.steady() + (mayClaim_ ? Duration{} : candidate_.leaseDuration / 15);
}

// The leader acts for only two thirds of the Lease's duration, so it stops well before another may take over.
void Leadership::claim() {
  store_.submit(write(candidate_.identity), [this, sentAt = clock_.steady()](const Answer& answer) {
    if (!answer.reply.ok()) return retry(answer);
    busy_ = false;
    resourceVersion_ = answer.resourceVersion;
    holdsUntil_ = sentAt + candidate_.leaseDuration * 2 / 3;
    nextCall_ = sentAt + candidate_.leaseDuration / 5;
    if (term_ != 0) return;
    term_ = std::stoll(resourceVersion_);  // unlike leaseTransitions, it grows even if the Lease is deleted
    log::info("leading", {{"identity", candidate_.identity}});
  });
}

Request Leadership::write(const std::string& holder) const {
  std::string renewTime = formatTime(std::chrono::floor<std::chrono::seconds>(clock_.wall()));
  renewTime.insert(renewTime.size() - 1, ".000000");
  const nlohmann::json body{
      {"apiVersion", object_.kind.apiVersion},
      {"kind", "Lease"},
      {"metadata",
       {{"name", object_.name},
        {"resourceVersion", resourceVersion_},
        // Makes each write differ: the API server skips one that changes nothing.
        {"annotations", {{"giveway.dev/follows", resourceVersion_}}}}},
      {"spec",
       {{"holderIdentity", holder},
        {"leaseDurationSeconds", std::chrono::ceil<std::chrono::seconds>(candidate_.leaseDuration).count()},
        {"leaseTransitions", transitions_},
        {"renewTime", renewTime}}}};
  return {resourceVersion_.empty() ? Verb::Create : Verb::Replace, object_, body.dump(), patience()};
}

Request Leadership::resignation() const { return write(""); }

void Leadership::retry(const Answer& answer) {
  const bool overtaken = answer.reply.status == kConflict || answer.reply.status == kNotFound;
  if (!overtaken) log::warning("cannot reach the Lease; will try again", {{"error", answer.reply.error}});
  busy_ = false;
  mayClaim_ = false;
  nextCall_ = clock_.steady() + (overtaken ? Duration{50} : candidate_.leaseDuration / 15);
}

}  // namespace giveway::controller
