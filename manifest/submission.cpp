#include "manifest/submission.hpp"

#include <fmt/core.h>

#include "api/json.hpp"

namespace giveway::manifest {

std::optional<Refusal> refusalOf(const api::JobSpec& spec, const Backlog& backlog, int mostJobs) {
  constexpr Bytes kLargestBacklog{512 *
                                  kMebibyte};      // a quarter of what etcd holds unless it is told otherwise
  constexpr std::size_t kLargestSpec = 768 << 10;  // half of what etcd takes, so that its status always fits
  if (api::write(spec).size() > kLargestSpec) {
    return Refusal{"InvalidSpec",
                   fmt::format("Its spec is over {}; put its script, arguments or environment in a file.",
                               formatQuantity(Bytes{kLargestSpec}))};
  }
  if (backlog.bytes >= kLargestBacklog.count) {
    return Refusal{
        "TooManyJobs",
        fmt::format("The stored jobs of its user take {}, the most allowed; submit it again once some "
                    "have been removed.",
                    formatQuantity(kLargestBacklog))};
  }
  if (backlog.jobs < mostJobs) return std::nullopt;
  return Refusal{
      "TooManyJobs",
      fmt::format(
          "Its user has {} unfinished jobs, the most allowed; submit it again later, or use an array.",
          backlog.jobs)};
}

}  // namespace giveway::manifest
