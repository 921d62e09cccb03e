// The ConfigMap that names this installation and records, before they are used, the job ids that it has
// taken.
#pragma once

#include <optional>
#include <string>

#include "operator/ports.hpp"

namespace giveway::controller {

class Installation {
 public:
  Installation(Store& store, const Clock& clock, std::string space);

  const std::string& id() const { return id_; }            // empty until it is known
  std::int64_t limit() const { return limit_; }            // of the ids that are on record
  std::int64_t foundLimit() const { return foundLimit_; }  // before it recorded any
  void skipTo(JobId firstUnused);                          // skips ids in use, in case the ConfigMap was lost
  std::optional<JobId> take(int count);  // the first of that many; nothing until enough are recorded

  Time work();  // returns when to call it again, on the steady clock

 private:
  void read(const Answer& answer);
  void record();
  void fail(const Answer& answer);

  Store& store_;
  const Clock& clock_;
  kube::ObjectRef object_;
  std::string id_;
  std::string resourceVersion_;  // empty if there is no ConfigMap
  bool known_ = false;           // the ConfigMap has been read, or found missing
  bool busy_ = false;
  Time notBefore_{};
  std::int64_t next_ = 1;
  std::int64_t limit_ = 1;
  std::int64_t wanted_ = 0;
  std::int64_t foundLimit_ = 0;
};

}  // namespace giveway::controller
