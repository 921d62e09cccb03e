// Writes statuses. An object has at most one write under way, guarded by its resourceVersion, and changes
// that come meanwhile share the next one. Urgent writes go first, and the rest at a bounded rate.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>

#include "api/json.hpp"
#include "operator/ports.hpp"

namespace giveway::controller {

enum class Urgency { Decision, Change, Background };

struct Draft {
  std::string json;  // empty if there is nothing to say
  std::function<void()> onRecorded;
  bool canWait = false;  // it is written only if what is stored is not known
};

class Recorder {
 public:
  Recorder(Store& store, const Clock& clock) : store_(store), clock_(clock) {}

  // `compose` is asked when the object's turn comes, so that what is written is never stale.
  // Call it for each version that the informer brings.
  template <class Object>
  void track(const kube::Kind& kind, const Object& object, std::function<Draft()> compose) {
    observe(kind, object.metadata, object.status.summary, std::move(compose), [&object] {
      return object.status == decltype(object.status){} ? std::string() : api::write(object.status);
    });
  }
  // For `compose`: adds the generation, and the time at which each condition last changed.
  api::Summary stamp(const std::string& uid, api::Summary summary);
  void forget(const std::string& uid);
  void writeEvenIfUnchanged(const std::string& uid) { entries_.at(uid).recorded.clear(); }  // the next time
  const std::string& versionOf(const std::string& uid) const { return entries_.at(uid).resourceVersion; }
  void mark(const std::string& uid, Urgency urgency, Duration delay = {});

  // Writes that can wait should do so until this time, to leave the API server to recent decisions. It is
  // never far ahead.
  Time calmAt() const { return calmAt_; }
  Time flush();  // returns when to call it again, on the steady clock

 private:
  struct Entry {
    kube::ObjectRef object;
    std::string resourceVersion;
    std::int64_t generation = 0;
    std::map<std::string, std::pair<std::string, Time>>
        transitions;  // by type of condition: its status, since when
    std::function<Draft()> compose;
    std::string recorded;  // empty if unknown
    std::optional<Urgency> wanted;
    bool writing = false;
    bool outdated = false;  // it has changed in a way that the informer has yet to bring
  };

  void observe(const kube::Kind& kind, const api::Metadata& metadata, const api::Summary& summary,
               std::function<Draft()> compose, const std::function<std::string()>& storedStatus);
  void write(const std::string& uid, Entry& entry);
  void finish(const std::string& uid, const std::string& sentVersion, Draft draft, Urgency urgency,
              const Answer& answer);
  void enqueue(const std::string& uid, const Entry& entry);

  Store& store_;
  const Clock& clock_;
  std::unordered_map<std::string, Entry> entries_;
  std::array<std::deque<std::string>, 3> queues_;
  std::multimap<Time, std::pair<std::string, Urgency>> delayed_;
  int underWay_ = 0;
  Time nextBackground_{};
  Time busySince_{};
  Time calmAt_{};
};

// Resource versions of one kind are numbers that grow.
bool isNewer(const std::string& resourceVersion, const std::string& than);

}  // namespace giveway::controller
