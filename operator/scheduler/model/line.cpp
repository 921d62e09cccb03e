#include "operator/scheduler/model/line.hpp"

namespace giveway::scheduler {

const Task* Line::firstIn(const Branch& branch, const Accounts& accounts) {
  if (branch.below.empty()) return branch.oldest;
  if (branch.below.size() == 1) return firstIn(branch.below.front(), accounts);
  const bool isFree = branch.oldest->tier().isFree();
  Turn least{std::numeric_limits<double>::infinity(), kNever};
  std::vector<const Branch*> equals;
  for (const Branch& each : branch.below) {
    const Turn turn = accounts.turnOf(*each.holder, isFree);
    if (turn < least) equals.clear();
    least = std::min(least, turn);
    if (turn == least) equals.push_back(&each);
  }
  // Where nobody has used anything, age alone decides.
  if (least == Turn{}) return std::ranges::min(equals, OlderFirst{}, &Branch::oldest)->oldest;
  if (equals.size() == 1) return firstIn(*equals.front(), accounts);

  std::optional<std::tuple<TreePath, Time, JobId, const Task*>> first;
  for (const Branch* each : equals) {
    const Task* task = firstIn(*each, accounts);
    std::tuple place(accounts.pathOf(*task->job->member, isFree), task->submitted, task->id, task);
    if (!first || place < *first) first = std::move(place);
  }
  return std::get<const Task*>(*first);
}

const Holder* Line::soleMember() const {
  const Branch* branch = &root_;
  while (branch->below.size() == 1) branch = &branch->below.front();
  return branch->below.empty() ? branch->holder : nullptr;
}

std::vector<const TaskSet*> Line::byMember() const {
  std::vector<const TaskSet*> found;
  for (std::vector<const Branch*> left{&root_}; !left.empty();) {
    const Branch& branch = *left.back();
    left.pop_back();
    if (!branch.tasks.empty()) found.push_back(&branch.tasks);
    for (const Branch& each : branch.below) left.push_back(&each);
  }
  return found;
}

std::vector<Line::Branch*> Line::branchesDownTo(const Holder& holder) {
  if (holder.parent == nullptr) return {&root_};
  std::vector<Branch*> branches = branchesDownTo(*holder.parent);
  std::vector<Branch>& below = branches.back()->below;
  auto place = std::ranges::lower_bound(below, &holder, {}, &Branch::holder);
  if (place == below.end() || place->holder != &holder) place = below.insert(place, {&holder});
  branches.push_back(&*place);
  return branches;
}

void Line::insert(const Task& task) {
  const std::vector<Branch*> branches = branchesDownTo(*task.job->member);
  branches.back()->tasks.insert(&task);
  for (Branch* branch : branches) {
    if (branch->oldest == nullptr || OlderFirst{}(&task, branch->oldest)) branch->oldest = &task;
  }
}

void Line::erase(const Task& task) {
  std::vector<Branch*> branches = branchesDownTo(*task.job->member);
  branches.back()->tasks.erase(&task);
  for (; !branches.empty() && branches.back()->oldest == &task; branches.pop_back()) {
    Branch& branch = *branches.back();
    std::erase_if(branch.below, [](const Branch& each) { return each.oldest == nullptr; });
    branch.oldest = branch.tasks.empty() ? nullptr : *branch.tasks.begin();
    if (!branch.below.empty())
      branch.oldest = std::ranges::min_element(branch.below, OlderFirst{}, &Branch::oldest)->oldest;
  }
  if (!branches.empty())
    std::erase_if(branches.back()->below, [](const Branch& each) { return each.oldest == nullptr; });
}

}  // namespace giveway::scheduler
