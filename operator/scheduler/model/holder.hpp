// What tasks are counted under. Each counts under its member, that member's account, the account's parents up
// to the root of the tree, and its licences.
#pragma once

#include <vector>

#include "operator/scheduler/model/amounts.hpp"
#include "operator/scheduler/model/job.hpp"

namespace giveway::scheduler {

// A holder's tasks in one tier.
struct Holding {
  const Tier* tier = nullptr;
  Amounts held;             // by those that hold their CPUs
  Amounts leaving;          // of that, what has been told to stop or to freeze
  Amounts kept;             // by the others
  std::int64_t weight = 0;  // of `held`
};

// It is never erased, only marked as gone, because running jobs go on pointing at it.
struct Holder {
  enum class Kind { Root, Account, Member, License };

  Kind kind = Kind::Root;
  std::string name;  // a member's is its namespace
  const Holder* parent = nullptr;
  bool exists = false;
  int shares = 1;
  std::optional<Quota> limit;
  std::optional<Quota> floor;

  std::vector<Holding> holdings;
  TaskSet active;  // running, frozen or stopping

  // For fair share; see Accounts::usageOf().
  double rate = 0;
  double offset = 0;
  double freeCpus = 0;  // weighted, in tiers that cost nothing
  Time lastFreeStart{};
  double sharesBelow = 0;

  Amounts amountOf(const Job& job, const Resources& total) const {
    if (kind == Kind::License) return {0, 0, 0, job.spec.licenses.of(name)};
    return {total.cpus, total.memory, total.gpus, 1};
  }
  // A frozen task goes on counting with its GPUs and its licences.
  Amounts keptOf(const Amounts& amount) const {
    return kind == Kind::License ? amount : amount.only(1 << kGpus);
  }
  Amounts held() const;  // with what is kept
  bool covers(const Job& job) const;

  void count(const Task& task, int sign);
};

template <class Visit>
void forEachHolder(const Job& job, const Visit& visit) {
  for (const Holder* holder = job.member; holder != nullptr; holder = holder->parent) visit(*holder);
  for (const Holder* license : job.licenses) visit(*license);
}

// The nearest account that has a floor, from the job's own upwards.
const Holder* floorHolderOf(const Job& job);
bool isLimited(const Job& job);

}  // namespace giveway::scheduler
