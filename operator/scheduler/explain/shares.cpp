#include "operator/scheduler/explain/shares.hpp"

#include "operator/scheduler/policy/order.hpp"
#include "operator/scheduler/policy/quotas.hpp"

namespace giveway::scheduler {
namespace {

// A member that has had no job has no holder yet.
struct Leaf {
  std::string space;
  const Holder* holder = nullptr;
};

std::map<const Account*, std::vector<Leaf>> leavesOf(const Accounts& accounts) {
  std::map<const Account*, std::vector<Leaf>> leaves;
  for (const auto& [space, user] : accounts.users()) {
    for (const Membership& membership : user.memberships) {
      const auto& members = membership.account->members;
      leaves[membership.account].push_back({space, members.contains(space) ? &members.at(space) : nullptr});
    }
  }
  return leaves;
}

// As in Slurm's Fair Tree: a member's rank among all members, over their number.
class Ranking {
 public:
  Ranking(const Accounts& accounts, bool isFree) : accounts_(accounts), isFree_(isFree) {
    for (const auto& [account, leaves] : leavesOf(accounts)) {
      for (const Leaf& leaf : leaves)
        paths_.push_back(accounts.pathOf(leaf.holder != nullptr ? *leaf.holder : *account, isFree));
    }
    std::ranges::sort(paths_);
  }

  double factorOf(const Holder& holder) const {
    const auto notAhead = paths_.end() - std::ranges::lower_bound(paths_, accounts_.pathOf(holder, isFree_));
    return static_cast<double>(notAhead) / static_cast<double>(std::max<std::size_t>(paths_.size(), 1));
  }

 private:
  const Accounts& accounts_;
  bool isFree_;
  std::vector<TreePath> paths_;
};

class TreeWalk {
 public:
  explicit TreeWalk(const Accounts& accounts) : accounts_(accounts) {}

  std::vector<api::TreeRow> run() {
    std::vector<const Account*> top;
    for (const auto& [name, account] : accounts_.all()) {
      if (account.exists && account.above() == nullptr) top.push_back(&account);
    }
    addSiblings(accounts_.root(), top, {}, 0);
    while (!left_.empty()) {
      const auto [row, account] = std::move(left_.back());
      left_.pop_back();
      rows_.push_back(row);
      if (account != nullptr) addSiblings(*account, account->children, leaves_[account], row.depth + 1);
    }
    return std::move(rows_);
  }

 private:
  using Entry = std::pair<api::TreeRow, const Account*>;

  void addSiblings(const Holder& parent, const std::vector<const Account*>& children,
                   const std::vector<Leaf>& leaves, int depth) {
    std::multimap<Turn, Entry> inOrder;
    auto shares = static_cast<double>(leaves.size());
    const auto add = [&](api::TreeRow row, const Holder* holder, const Account* account) {
      if (holder != nullptr) {
        const Amounts held = holder->held();
        row.held = {held[kCpus], held[kMemory], held[kGpus]};
        row.usage = accounts_.usageOf(*holder);
        const double counted = accounts_.countedUsage(*holder);
        row.ofUsage = counted > 0 ? counted / std::max(accounts_.countedUsage(parent), counted) : 0;
      }
      inOrder.emplace(holder != nullptr ? accounts_.turnOf(*holder, false) : Turn{},
                      Entry(std::move(row), account));
    };
    for (const auto& [space, holder] : leaves) {
      const api::Person* person = accounts_.userOf(space).person;
      add({.account = parent.name,
           .user = person != nullptr ? person->login : space,
           .space = space,
           .depth = depth,
           .fairShare = ranking_.factorOf(holder != nullptr ? *holder : parent)},
          holder, nullptr);
    }
    for (const Account* child : children) {
      shares += child->shares;
      add({.account = child->name,
           .depth = depth,
           .shares = child->shares,
           .fairShare = accounts_.fairShare(*child)},
          child, child);
    }
    for (auto entry = inOrder.rbegin(); entry != inOrder.rend(); ++entry) {
      api::TreeRow& row = entry->second.first;
      row.ofShares = row.shares / shares;
      left_.push_back(std::move(entry->second));
    }
  }

  const Accounts& accounts_;
  std::map<const Account*, std::vector<Leaf>> leaves_ = leavesOf(accounts_);
  Ranking ranking_{accounts_, false};
  std::vector<Entry> left_;
  std::vector<api::TreeRow> rows_;
};

}  // namespace

std::vector<api::TreeRow> treeOf(const Model& model) { return TreeWalk(model.accounts()).run(); }

std::vector<api::Precedence> precedencesOf(const Model& model, const std::vector<JobId>& jobs) {
  std::map<bool, Ranking> rankings;
  std::vector<api::Precedence> found;
  for (const JobId id : jobs) {
    const Job* job = model.jobs().find(id);
    if (job == nullptr || job->finished || job->member == nullptr || job->tier == nullptr) continue;
    const Ranking& ranking =
        rankings.try_emplace(job->tier->isFree(), model.accounts(), job->tier->isFree()).first->second;
    api::Precedence& precedence =
        found.emplace_back(api::Precedence{.jobId = id, .fairShare = ranking.factorOf(*job->member)});
    const auto next =
        std::ranges::find_if(job->tasks, [](const auto& entry) { return entry.second.waiting(); });
    if (next == job->tasks.end() || job->obstacle) continue;
    const Task& task = next->second;
    const Plan* plan = model.calendar().planOf(task);
    // A floor is soon used up, so only a member's first task counts on it.
    precedence.isWithinFloor =
        plan != nullptr ? plan->footing.withinFloor
                        : model.queue().firstSince(task) < kNever && staysWithinFloor(Scene(model), task);
    precedence.isPromised = plan != nullptr && !promiseMayYield(Scene(model), task);
    precedence.isOverdue = isOverdue(model, task);
  }
  return found;
}

}  // namespace giveway::scheduler
