// Waiting tasks that would fit, or not fit, alike. Only the first of them by fair share is ever tried. They
// are kept in the shape of the tree of accounts, so that finding it takes no look at each user.
#pragma once

#include <vector>

#include "operator/scheduler/model/accounts.hpp"

namespace giveway::scheduler {

class Line {
 public:
  bool empty() const { return root_.oldest == nullptr; }
  const Task& oldest() const { return *root_.oldest; }
  const Task& head(const Accounts& accounts) const { return *firstIn(root_, accounts); }
  const Holder* soleMember() const;  // if all its tasks are one member's
  std::vector<const TaskSet*> byMember() const;

  void insert(const Task& task);
  void erase(const Task& task);

 private:
  struct Branch {
    const Holder* holder = nullptr;
    const Task* oldest = nullptr;
    std::vector<Branch> below;  // in the order of their holders' addresses
    TaskSet tasks;              // of a member
  };

  static const Task* firstIn(const Branch& branch, const Accounts& accounts);
  std::vector<Branch*> branchesDownTo(const Holder& holder);

  Branch root_;
};

}  // namespace giveway::scheduler
