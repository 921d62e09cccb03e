#include "operator/scheduler/model/holder.hpp"

namespace giveway::scheduler {

Amounts Holder::held() const {
  Amounts total;
  for (const Holding& holding : holdings) total += holding.held + holding.kept;
  return total;
}

bool Holder::covers(const Job& job) const {
  bool found = false;
  forEachHolder(job, [&](const Holder& holder) { found = found || &holder == this; });
  return found;
}

void Holder::count(const Task& task, int sign) {
  sign > 0 ? void(active.insert(&task)) : void(active.erase(&task));
  auto holding = std::ranges::find(holdings, &task.tier(), &Holding::tier);
  if (holding == holdings.end()) holding = holdings.insert(holding, {&task.tier()});
  const Amounts amount = amountOf(*task.job, task.total) * sign;
  if (!task.holdsCpus) return void(holding->kept += keptOf(amount));
  holding->held += amount;
  holding->weight += task.weight * sign;
  if (!task.running()) holding->leaving += amount;
}

const Holder* floorHolderOf(const Job& job) {
  const Holder* holder = job.member;
  while (holder != nullptr && !holder->floor) holder = holder->parent;
  return holder;
}

bool isLimited(const Job& job) {
  bool found = false;
  forEachHolder(job, [&](const Holder& holder) { found = found || holder.limit; });
  return found;
}

}  // namespace giveway::scheduler
