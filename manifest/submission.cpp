#include "manifest/submission.hpp"

#include <fmt/core.h>

#include "api/json.hpp"

namespace giveway::manifest {

std::int64_t roughSizeOf(const api::JobSpec& spec) {
  constexpr std::size_t kOtherFields = 2000;
  std::size_t size = kOtherFields + spec.script.size() + spec.sealedEnv.size();
  for (const auto& [name, value] : spec.env) size += name.size() + value.size();
  for (const auto* words : {&spec.command, &spec.args, &spec.nodeNames, &spec.excludeNodes}) {
    for (const std::string& word : *words) size += word.size();
  }
  return static_cast<std::int64_t>(size);
}

std::optional<Refusal> refusalOf(const api::JobSpec& spec, const Backlog& backlog, int mostJobs) {
  constexpr Bytes kLargestBacklog{kGibibyte};  // half of what etcd holds unless it is told otherwise
  constexpr std::size_t kLargestSpec = 768 << 10;  // half of what etcd takes, so that its status always fits
  if (api::write(spec).size() > kLargestSpec) {
    return Refusal{"InvalidSpec",
                   fmt::format("Its spec is over {}; put its script, arguments or environment in a file.",
                               formatQuantity(Bytes{kLargestSpec}))};
  }
  if (backlog.jobs < mostJobs && backlog.bytes < kLargestBacklog.count) return std::nullopt;
  const std::string size = backlog.jobs < mostJobs ? " that take " + formatQuantity(kLargestBacklog) : "";
  return Refusal{"TooManyJobs",
                 fmt::format("Its user has {} unfinished jobs{}, the most allowed; submit it again later, or use an array.",
                             backlog.jobs, size)};
}

}  // namespace giveway::manifest
