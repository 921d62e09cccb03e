#include "tests/faults/api_server.hpp"
#include "api/calls.hpp"

#include <nlohmann/json.hpp>

namespace giveway::faults {

using controller::Answer;
using controller::Request;
using controller::Verb;

void ApiServer::broadcast(const controller::Change& change, const std::string& kind) {
  for (Watch& watch : watches_)
    watch.lanes[kind].carry(world_, backAt_, [&watch, change] { watch.watcher(change); });
}

void ApiServer::listAndWatch(const Watcher& watcher, const Action& onListed) {
  if (world_.now() < backAt_) return world_.at(backAt_, [=, this] { listAndWatch(watcher, onListed); });
  const auto list = [&](const auto& objects) {
    for (const auto& [name, object] : objects) watcher(object);
  };
  std::apply([&](const auto&... objects) { (list(objects), ...); }, objects_);
  pods_.listAndWatch(watcher);
  onListed();
  watches_.push_back({watcher});
}

void ApiServer::submit(const Request& request, const Done& done) {
  world_.after(world_.latency(), [=, this, restores = restores_] {
    Answer answer;
    if (world_.now() >= backAt_ && restores == restores_ && !world_.mishap(40)) answer = perform(request);
    if (answer.reply.ok() && world_.mishap(40)) answer = world_.dice.oneIn(2) ? perform(request) : Answer{};
    world_.after(world_.latency(), [=] { done(answer); });
  });
}

void ApiServer::pretend(const Request& request, const Done& done, const std::function<bool()>& isAlive) {
  world_.after({}, [done] { done({{200}}); });
  world_.after(Duration{2000}, [=, this] {
    if (isAlive()) patchStatus<api::Job>(request, false);
  });
}

void ApiServer::annotateAsRestored() {
  Answer& stored = documents_.at(kLeaseName);
  nlohmann::json lease = api::parseJson(stored.reply.body);
  lease["metadata"]["annotations"][api::kRestoredAnnotation] = "true";
  stored = {{200, lease.dump()}, std::to_string(++revision_)};
}

Answer ApiServer::perform(const Request& request) {
  const std::string& kind = request.object.kind.plural;
  if (kind == "events") return {{201}};
  if (kind == controller::kPods.plural) return pods_.perform(request);
  if (request.verb != Verb::PatchStatus) return performOnDocument(request);
  if (kind == controller::kJobs.plural) return patchStatus<api::Job>(request);
  if (kind == controller::kNodes.plural) return patchStatus<api::Node>(request);
  if (kind == controller::kAccounts.plural) return patchStatus<api::Account>(request);
  return patchStatus<api::Tier>(request);
}

Answer ApiServer::performOnDocument(const Request& request) {
  const auto stored = documents_.find(request.object.name);
  if (stored == documents_.end() && request.verb != Verb::Create) return {{controller::kNotFound}};
  if (request.verb == Verb::Get) return stored->second;
  if (stored != documents_.end() &&
      api::parseJson(request.body)["metadata"]["resourceVersion"] != stored->second.resourceVersion)
    return {{controller::kConflict}};
  return documents_[request.object.name] = {{200, request.body}, std::to_string(++revision_)};
}

template <class Object>
Answer ApiServer::patchStatus(const Request& request, bool guarded) {
  const auto stored = all<Object>().find(request.object.name);
  if (stored == all<Object>().end()) return {{controller::kNotFound}};
  nlohmann::json patch = api::parseJson(request.body);
  if (guarded && patch[0]["value"] != stored->second.metadata.resourceVersion)
    return {{controller::kConflict}};
  Object object = stored->second;
  object.status =
      api::read<Object>({{"metadata", nlohmann::json::object()}, {"status", patch[1]["value"]}}).status;
  if (object.status == stored->second.status) return {{200}, object.metadata.resourceVersion};
  if constexpr (std::is_same_v<Object, api::Job>) {
    const api::JobStatus& status = object.status;
    world_.note("recorded " + object.metadata.uid + " " + std::string(api::nameOf(status.phase)) + " " +
                status.reason + " attempt " + std::to_string(status.attempt) + " " + status.message);
    if (api::isFinal(stored->second.status.phase) && status.phase != stored->second.status.phase)
      throw Violation(object.metadata.uid + " had finished, and its phase has changed");
  }
  apply(object);
  return {{200}, stored->second.metadata.resourceVersion};
}

}  // namespace giveway::faults
