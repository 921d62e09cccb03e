// Leader election on a Kubernetes Lease. Like client-go's, it never compares one machine's clock with
// another's.
#pragma once

#include <cstdint>
#include <string>

#include "operator/ports.hpp"

namespace giveway::controller {

struct Candidate {
  // Unique among living processes. A Lease that already has this name was left by a dead operator.
  std::string identity;
  Duration leaseDuration = std::chrono::seconds{15};
};

class Leadership {
 public:
  Leadership(Store& store, const Clock& clock, std::string space, Candidate candidate);

  Time work();  // returns when to call it again, on the steady clock

  bool holds() const { return !deposed_ && clock_.steady() < holdsUntil_; }
  bool isStandingBy() const { return term_ == 0 && !holder_.empty(); }
  bool isDeposed() const { return deposed_; }  // another has led since: all that this one knows is stale
  std::int64_t term() const { return term_; }  // later leaders have higher ones; 0 before it has led

  // The Lease has a mark that rises with each renewal, and nodes and the history keep the highest that they
  // have heard. One that this operator did not find there, and did not write, shows that etcd has gone back
  // in time.
  std::int64_t mark() const { return mark_; }
  std::int64_t foundMark() const { return foundMark_; }
  bool showsGoingBack(std::int64_t witnessed) const;
  void noticeGoingBack(const std::string& sign);
  bool hasGoneBack() const { return hasGoneBack_; }
  bool hasForgotten(std::int64_t mark) const;  // what was begun under it, in this or an earlier restore
  void beginMarking();                         // until then, the next operator finds the same mark
  bool isMarking() const { return firstMark_ != 0; }
  // From when it has noticed until it has caught up, and nodes can tell its word from the forgotten one.
  bool isRecovering() const { return hasGoneBack_ && (isCatchingUp_ || !isMarking()); }
  std::int64_t nextMark() const;  // no write of the Lease that has been sent has a higher one

  Request resignation() const;  // lets a standby take over at once

 private:
  void read(const Answer& answer);
  void claim();
  // Half the time for which a renewal lets the leader act, which leaves time to try again.
  Duration patience() const { return candidate_.leaseDuration / 3; }
  Request write(const std::string& holder, std::int64_t mark) const;
  void readMarks(api::Labels annotations);
  void retry(const Answer& answer);

  Store& store_;
  const Clock& clock_;
  kube::ObjectRef object_;
  Candidate candidate_;
  std::string holder_;
  std::string resourceVersion_;  // empty if there is no Lease
  std::int64_t transitions_ = 0;
  std::int64_t term_ = 0;
  std::int64_t mark_ = 0;
  std::int64_t foundMark_ = 0;
  std::int64_t firstMark_ = 0;  // of its own
  bool wantsMarks_ = false;
  bool hasGoneBack_ = false;
  bool isCatchingUp_ = false;
  std::vector<std::pair<std::int64_t, std::int64_t>> gaps_;  // of marks, from earlier restores
  Time unchangedSince_{};
  Time holdsUntil_{};
  Time nextCall_{};
  bool mayClaim_ = false;
  bool busy_ = false;
  bool deposed_ = false;
};

}  // namespace giveway::controller
