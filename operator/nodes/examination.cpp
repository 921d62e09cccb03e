// What `giveway check` hears of the nodes and the certificates.
#include <fmt/format.h>

#include "api/hostlist.hpp"
#include "api/version.hpp"
#include "operator/nodes/fleet.hpp"

namespace giveway::controller {
namespace {

constexpr Duration kLargestSkew = std::chrono::seconds{10};
constexpr Duration kAuthoritysNotice = std::chrono::days{60};

}  // namespace

std::vector<api::Finding> Fleet::examine() const {
  const Time now = context_.clock.wall();
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> nodesByTrouble;
  for (const auto& [name, entry] : entries_) {
    const auto found = [&nodesByTrouble, &node = name](const std::string& problem,
                                                       const std::string& remedy) {
      nodesByTrouble[{problem, remedy}].push_back(node);
    };
    const api::NodeStatus& status = entry.object.status;
    if (entry.link == nullptr) {
      found(status.keyFingerprint.empty()
                ? "No agent has joined under this name, so any with the join token could."
                : "The agent is not connected.",
            "Start giveway-agent there, or delete the ComputeNode.");
      continue;
    }
    if (status.agentVersion != version() || entry.agentIsOlder) {
      found(fmt::format("The agent has the version {}, and is not of the operator's release, {}.",
                        status.agentVersion, version()),
            "Upgrade the agents and the operator together.");
    } else if (!status.message.empty()) {
      found(status.message, "The agent's log and the ComputeNode's events say more.");
    }
    if (!entry.unenforced.empty()) {
      found(fmt::format("Jobs are not held to their limits on {}.", fmt::join(entry.unenforced, ", ")),
            "Run the agent as root, with a --cgroup in which those controllers are available.");
    }
    if (std::chrono::abs(entry.clockAhead) > kLargestSkew) {
      found(fmt::format("The clock is {} {} the operator's.",
                        formatDuration(std::chrono::abs(entry.clockAhead)),
                        entry.clockAhead > Duration{} ? "ahead of" : "behind"),
            "Run NTP on both machines.");
    }
    // It is renewed halfway.
    if (entry.certificate.notAfter - now < context_.settings.certificateLife / 4)
      found("The certificate is near its expiry, and has not been renewed.",
            "Restart the agent with the join token.");
  }

  std::vector<api::Finding> findings;
  findings.reserve(nodesByTrouble.size());
  for (const auto& [trouble, names] : nodesByTrouble)
    findings.push_back({"ComputeNode " + api::compressHostlist(names), trouble.first, trouble.second});
  const Time expiry =
      std::chrono::floor<Duration>(net::inspect(context_.settings.authority.certificate).notAfter);
  if (expiry - now < kAuthoritysNotice) {
    findings.push_back(
        {"The authority", fmt::format("Its certificate expires at {}.", formatTime(expiry)),
         "Replace it, and restart the operator and the agents, which join again with the token."});
  }
  return findings;
}

}  // namespace giveway::controller
