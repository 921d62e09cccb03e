#include "operator/scheduler/explain/notices.hpp"

#include <fmt/format.h>

namespace giveway::scheduler {
std::string tierNotice(const Model& model, const Tier& tier) {
  std::vector<std::string> sentences;
  for (const std::string& other : tier.spec.preempts) {
    constexpr auto kFlaws =
        api::spelled("", "there is no such tier", "its priority is not lower", "its onPreemption is Never");
    const std::string_view flaw =
        kFlaws.at(static_cast<std::size_t>(model.tiers().flawInPreempting(tier, other)));
    if (!flaw.empty()) sentences.push_back(fmt::format("It does not preempt {}: {}.", other, flaw));
  }
  for (const auto& [name, other] : model.tiers().all()) {
    if (tier.spec.isDefault && other.exists && other.spec.isDefault && &other != &tier) {
      sentences.push_back(fmt::format("{} is also the default; jobs get the one of lower priority.", name));
    }
  }
  return fmt::format("{}", fmt::join(sentences, " "));
}

std::string membershipNotice(const Model& model, const Account& account) {
  for (const api::Member& member : account.spec.members) {
    const api::Member* first = model.accounts().userOf(member.space).listed;
    if (first != nullptr && *first != member) {
      return fmt::format(
          "The namespace {} is listed twice, with different ids or homes; it keeps the uid {}.", member.space,
          first->uid);
    }
  }
  return "";
}

std::string floorsNotice(const Model& model) {
  std::int64_t floors = 0;
  std::int64_t cpus = 0;
  for (const auto& [name, account] : model.accounts().all())
    floors += account.exists && account.spec.floor ? account.spec.floor->cpus : 0;
  for (const auto& [name, index] : model.nodes().byName())
    cpus += model.nodes()[index].exists ? model.nodes()[index].capacity.cpus : 0;
  if (floors <= cpus) return "";
  return fmt::format(
      "The accounts' floors add up to {}, but the cluster has {}, so they cannot all be met at once.",
      countOf(floors, "CPU"), cpus);
}

api::ReservationStatus reservationStatus(const Model& model, const std::string& name) {
  const api::ReservationSpec& spec = model.reservations().at(name);
  api::ReservationStatus status;
  std::int64_t cpus = 0;
  for (const auto& [nodeName, index] : model.nodes().byName()) {
    for (const SetAside& setAside : model.nodes()[index].setAsides) {
      if (setAside.reservation != name) continue;
      status.nodes.push_back(nodeName);
      cpus += setAside.amount.cpus;
    }
  }
  const auto missing = std::ranges::find_if(
      spec.nodes, [&](const std::string& node) { return !std::ranges::binary_search(status.nodes, node); });
  const auto unknown = std::ranges::find_if(spec.accounts, [&](const std::string& account) {
    return !model.accounts().all().contains(account) || !model.accounts().all().at(account).exists;
  });
  if (spec.end.value_or(kNever) <= model.now()) {
    status.message = "It has ended.";
  } else if (missing != spec.nodes.end()) {
    status.message = fmt::format("There is no ComputeNode named {}.", *missing);
  } else if (unknown != spec.accounts.end()) {
    status.message = fmt::format("There is no Account named {}.", *unknown);
  } else if (spec.headroom && cpus < spec.headroom->cpus) {
    status.message = fmt::format("Only {} of its {} can be kept.", cpus, countOf(spec.headroom->cpus, "CPU"));
  }
  return status;
}

}  // namespace giveway::scheduler
