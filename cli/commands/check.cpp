// check.
#include <fmt/format.h>

#include <iostream>

#include "api/version.hpp"
#include "cli/commands/commands.hpp"
#include "text/terminal.hpp"

namespace giveway::cli {
namespace {

constexpr Duration kPatienceForFindings = std::chrono::seconds{20};
constexpr Duration kLargestClockError = std::chrono::seconds{10};

void examineOperator(Cluster& cluster, Examination& found) {
  const Answer answer = cluster.gateway().askWithin(kPatienceForFindings, api::Examine{});
  if (!answer.ok()) {
    found.findings.push_back({"The operator", "It does not answer: " + answer.error + ".",
                              "See whether it runs and leads, and read its log."});
    found.passedOver.emplace_back(
        "nodes, certificates, clocks and Unix users, which only the operator knows");
    return;
  }
  const api::View& view = answer.view;
  found.findings.insert(found.findings.end(), view.findings.begin(), view.findings.end());
  if (view.version != version()) {
    found.findings.push_back(
        {"This command", fmt::format("It has the version {}, and the operator {}.", version(), view.version),
         "Upgrade them together."});
  }
  const Duration operatorAhead = view.clock.value_or(now()) - now();
  const auto compare = [&](const char* subject, Duration ahead) {
    if (std::chrono::abs(ahead) <= kLargestClockError) return;
    found.findings.push_back(
        {subject,
         fmt::format("The clock is {} {} the operator's.", formatDuration(std::chrono::abs(ahead)),
                     ahead > Duration{} ? "ahead of" : "behind"),
         "Run NTP on both machines."});
  };
  compare("This machine", -operatorAhead);
  if (found.clockAhead) compare("The API server", *found.clockAhead - operatorAhead);
}

}  // namespace

int checkInstallation(const Common& common, Bytes etcdQuota) {
  Cluster cluster(common.access);
  Examination found = cluster.gateway().examineApiServer(etcdQuota);
  examineOperator(cluster, found);
  for (const auto& [subject, problem, remedy] : found.findings)
    std::cout << printable(subject) << ": " << printable(problem) << "\n  " << printable(remedy) << '\n';
  for (const std::string& what : found.passedOver) std::cout << "Not examined: " << what << ".\n";
  std::cout << (found.findings.empty() ? "No problem" : countOf(std::ssize(found.findings), "problem"))
            << " found.\n";
  return found.findings.empty() ? 0 : 1;
}

}  // namespace giveway::cli
