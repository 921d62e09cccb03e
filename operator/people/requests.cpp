#include "operator/people/requests.hpp"
#include "operator/controller/summaries.hpp"

namespace giveway::controller {
namespace {

// A command deletes its own request. One that is older than this has been given up by whoever made it.
constexpr Duration kLifeOfRequest = std::chrono::minutes{2};

}  // namespace

void Requests::changed(const api::JobRequest& request) {
  const std::string& uid = request.metadata.uid;
  const auto [entry, isNew] = requests_.try_emplace(uid, request);
  context_.recorder.track(kJobRequests, request, [this, uid, &status = entry->second.status] {
    if (!status.granted) return Draft{};
    status.summary = context_.recorder.stamp(uid, summaryOf(status));
    return Draft{api::write(status)};
  });
  if (!isNew) return;
  if (!request.status.granted) arrivals_.push_back(uid);
  expiries_.set(uid, context_.clock.steady() + kLifeOfRequest);
}

void Requests::removed(const std::string& uid) {
  if (requests_.erase(uid) > 0) expiries_.set(uid, kNever);
}

void Requests::ask(const api::JobRequest& request) {
  const Reply reply = [this, uid = request.metadata.uid](int status, std::string body) {
    const auto entry = requests_.find(uid);
    if (entry == requests_.end()) return;
    const bool granted = status == api::status::kDone;
    entry->second.status = {granted, granted ? "" : std::move(body)};
    context_.recorder.mark(uid, Urgency::Change);
  };
  if (request.metadata.creationTimestamp < context_.clock.wall() - kLifeOfRequest)
    return reply(api::status::kInvalid, "the operator was away for too long; ask again");
  if (request.spec.pass) {
    if (!context_.sealingKey.isKnown())
      return reply(api::status::kAway, "the operator is starting; ask again");
    reply(api::status::kDone, "");
    requests_.at(request.metadata.uid).status.pass = context_.sealingKey.passFor(request.metadata.space);
    return;
  }
  const api::Job* job = jobs_.withId(request.spec.jobId);
  if (job == nullptr) return reply(kNotFound, "there is no such job");
  desk_.ask(directory_.ownerOf(request.metadata.space),
            api::ChangeJob{job->metadata.uid, request.spec.change}, reply);
}

Time Requests::work() {
  for (const std::string& uid : std::exchange(arrivals_, {})) {
    if (const auto request = requests_.find(uid); request != requests_.end()) ask(request->second);
  }
  if (!deleting_ && expiries_.next() <= context_.clock.steady()) {
    const api::Metadata& metadata = requests_.at(expiries_.takeNext()).metadata;
    expiries_.set(metadata.uid, context_.clock.steady() + kLifeOfRequest);  // in case this fails
    deleting_ = true;
    context_.store.submit({Verb::Delete, {kJobRequests, metadata.space, metadata.name}, metadata.uid},
                          [this](const Answer& /*answer*/) { deleting_ = false; });
  }
  return deleting_ ? kNever : expiries_.next();
}

}  // namespace giveway::controller
