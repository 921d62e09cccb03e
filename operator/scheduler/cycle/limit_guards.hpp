// Small jobs must not keep a large one out for ever by using up a limit that they share with it. So the first
// task that a limit holds back is guarded: others take what it lacks only if they end before it could start.
#pragma once

#include <map>
#include <vector>

#include "operator/scheduler/model/model.hpp"

namespace giveway::scheduler {

class LimitGuards {
 public:
  explicit LimitGuards(const Scene& scene) : scene_(scene) {}

  void guard(int priority);  // from the highest down
  bool allow(const Task& task) const;
  bool areDelayedBy(const Task& started, Time end) const;

 private:
  struct Guard {
    const Task* task;
    Measures lacking;
    Time until;  // when its limits will let it go
  };

  void guardFirstOf(const Holder& holder, const std::vector<const Task*>& inOrder);
  template <class Test>
  bool anyMeets(const Task& task, const Test& test) const;

  const Scene& scene_;
  std::multimap<const Holder*, Guard> guards_;
};

}  // namespace giveway::scheduler
