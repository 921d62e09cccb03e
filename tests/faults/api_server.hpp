// An API server in memory, which loses, delays and repeats requests.
#pragma once

#include <list>

#include "operator/controller/controller.hpp"
#include "tests/faults/pods.hpp"
#include "tests/faults/world.hpp"

namespace giveway::faults {

class ApiServer {
 public:
  using Done = std::function<void(const controller::Answer&)>;
  using Watcher = std::function<void(const controller::Change&)>;

  explicit ApiServer(World& world) : world_(world) {}

  template <class Object>
  void apply(Object object) {
    object.metadata.resourceVersion = std::to_string(++revision_);
    if (object.metadata.uid.empty()) {
      object.metadata.uid = object.metadata.name + "@" + std::to_string(++objectsMade_);
      object.metadata.creationTimestamp = std::chrono::floor<std::chrono::seconds>(world_.wall());
    }
    broadcast(all<Object>()[object.metadata.name] = object, typeid(Object).name());
  }
  template <class Object>
  void remove(const std::string& name) {
    broadcast(controller::Removed{all<Object>().extract(name).mapped().metadata.uid}, typeid(Object).name());
  }
  template <class Object>
  std::map<std::string, Object>& all() {
    return std::get<std::map<std::string, Object>>(objects_);
  }

  void submit(const controller::Request& request, const Done& done);
  void listAndWatch(const Watcher& watcher, const Action& onListed);
  void goAway(Duration length) { backAt_ = std::max(backAt_, world_.now() + length); }
  PodStore& pods() { return pods_; }

  // Returns what puts this moment back, as a restore of etcd does. No operator may be left from before.
  Action snapshot() {
    return [this, objects = objects_, documents = documents_, revision = revision_] {
      std::tie(objects_, documents_, revision_) = std::tie(objects, documents, revision);
      ++restores_;
    };
  }
  bool hasInstallation() const { return documents_.contains("giveway-state"); }
  void annotateAsRestored();

  // Takes out record-then-act: a job's status is acknowledged at once, and stored later if `isAlive` then.
  void pretend(const controller::Request& request, const Done& done, const std::function<bool()>& isAlive);

 private:
  static constexpr const char* kLeaseName = "giveway-operator";

  struct Watch {
    Watcher watcher;
    std::map<std::string, Lane> lanes;  // each kind has its own
  };

  void broadcast(const controller::Change& change, const std::string& kind);
  controller::Answer perform(const controller::Request& request);
  controller::Answer performOnDocument(const controller::Request& request);
  template <class Object>
  controller::Answer patchStatus(const controller::Request& request, bool guarded = true);

  World& world_;
  std::int64_t revision_ = 0;
  int restores_ = 0;
  int objectsMade_ = 0;
  Duration backAt_{};
  std::tuple<std::map<std::string, api::Tier>, std::map<std::string, api::Account>,
             std::map<std::string, api::Node>, std::map<std::string, api::Job>>
      objects_;
  std::map<std::string, controller::Answer> documents_;  // the ConfigMap and the Lease
  std::list<Watch> watches_;
  PodStore pods_{world_, backAt_};
};

}  // namespace giveway::faults
