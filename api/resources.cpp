#include "api/resources.hpp"

#include <fmt/format.h>

#include <limits>
#include <vector>

namespace giveway {

NamedAmounts::NamedAmounts(Map amounts) {
  std::erase_if(amounts, [](const auto& entry) { return entry.second == 0; });
  if (!amounts.empty()) amounts_ = std::make_shared<const Map>(std::move(amounts));
}

const NamedAmounts::Map& NamedAmounts::all() const {
  static const Map kNone;
  return empty() ? kNone : *amounts_;
}

std::int64_t NamedAmounts::of(const std::string& name) const {
  const auto found = all().find(name);
  return found == all().end() ? 0 : found->second;
}

NamedAmounts NamedAmounts::combinedWith(const NamedAmounts& other, Operation operation) const {
  Map result = all();
  result.insert(other.all().begin(), other.all().end());
  for (auto& [name, amount] : result) amount = operation(of(name), other.of(name));
  return NamedAmounts(std::move(result));
}

NamedAmounts NamedAmounts::times(std::int64_t factor) const {
  Map result = all();
  for (auto& [name, amount] : result) amount *= factor;
  return NamedAmounts(std::move(result));
}

bool NamedAmounts::fitsIn(const NamedAmounts& room) const {
  const auto fits = [&](const auto& entry) { return of(entry.first) <= room.of(entry.first); };
  return std::ranges::all_of(all(), fits) && std::ranges::all_of(room.all(), fits);
}

std::int64_t Resources::timesIn(const Resources& room) const {
  std::int64_t times = std::numeric_limits<std::int64_t>::max();
  const auto limit = [&](std::int64_t each, std::int64_t available) {
    if (each > 0) times = std::min(times, std::max<std::int64_t>(available, 0) / each);
  };
  limit(cpus, room.cpus);
  limit(memory, room.memory);
  limit(gpus, room.gpus);
  for (const auto& [name, each] : extra.all()) limit(each, room.extra.of(name));
  return times;
}

std::string describe(const Resources& resources) {
  std::vector<std::string> items{countOf(resources.cpus, "CPU"), formatQuantity({resources.memory})};
  if (resources.gpus != 0) items.push_back(countOf(resources.gpus, "GPU"));
  for (const auto& [name, amount] : resources.extra.all()) {
    if (!name.starts_with(kGpuPrefix)) items.push_back(fmt::format("{} of {}", amount, name));
  }
  return fmt::format("{} and {}", fmt::join(items.begin(), items.end() - 1, ", "), items.back());
}

}  // namespace giveway
