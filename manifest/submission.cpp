#include "manifest/submission.hpp"

#include <fmt/core.h>

#include "api/json.hpp"

namespace giveway::manifest {

std::optional<Refusal> refusalOf(const api::JobSpec& spec, const Backlog& backlog) {
  constexpr std::size_t kLargestSpec = 768 << 10;  // half of what etcd takes, so that its status always fits
  if (api::write(spec).size() > kLargestSpec) {
    return Refusal{"InvalidSpec",
                   fmt::format("Its spec is over {}; put its script, arguments or environment in a file.",
                               formatQuantity(Bytes{kLargestSpec}))};
  }
  if (backlog.unfinished < backlog.most) return std::nullopt;
  return Refusal{
      "TooManyJobs",
      fmt::format(
          "Its account has {} unfinished jobs, the most allowed; submit it again later, or use an array.",
          backlog.unfinished)};
}

}  // namespace giveway::manifest
