#include "agent/steps/limits.hpp"

#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "agent/system/posix.hpp"

namespace giveway::agent::steps {
namespace {

rlimit limitOn(int resource) {
  rlimit limit{};
  checked(::getrlimit(resource, &limit), "cannot read a ulimit");
  return limit;
}

}  // namespace

Limits limitsOfThisProcess() {
  const mode_t mask = ::umask(0);
  ::umask(mask);
  Limits limits{.umask = static_cast<int>(mask)};
  for (int resource = 0; resource < RLIM_NLIMITS; ++resource)
    limits.soft.push_back(std::to_string(limitOn(resource).rlim_cur));
  return limits;
}

void adopt(const Limits& limits) {
  ::umask(static_cast<mode_t>(limits.umask));
  for (int resource = 0; resource < RLIM_NLIMITS && std::cmp_less(resource, limits.soft.size()); ++resource) {
    rlimit limit = limitOn(resource);
    limit.rlim_cur = std::min<rlim_t>(std::stoull(limits.soft[resource]), limit.rlim_max);
    checked(::setrlimit(resource, &limit), "cannot set a ulimit");
  }
}

}  // namespace giveway::agent::steps
