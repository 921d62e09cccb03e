#include "cli/client/gateway.hpp"

#include <future>
#include <thread>

#include "input/file.hpp"
#include "kube/pause.hpp"

namespace giveway::cli {

Answer Gateway::askWithin(Duration patience, const api::Call& call) {
  std::stop_source tooLate;
  const std::jthread clock([&](const std::stop_token& answered) {
    kube::pause(patience, answered);
    tooLate.request_stop();
  });
  return askOperator(call, tooLate.get_token());
}

void Gateway::forEachPage(api::ListJobs query, const std::function<api::View(const api::Call&)>& ask,
                          const OnPage& onPage) {
  for (auto coming = std::async(std::launch::deferred, ask, query); coming.valid();) {
    api::View page = coming.get();
    if (page.next) {
      query.from = *page.next;
      coming = std::async(std::launch::async, ask, query);
    }
    onPage(std::move(page.jobs));
  }
}

std::vector<api::Job> Gateway::allPages(const api::ListJobs& query,
                                        const std::function<api::View(const api::Call&)>& ask) {
  std::vector<std::vector<api::Job>> pages;
  std::size_t count = 0;
  forEachPage(query, ask,
              [&](std::vector<api::Job> page) { count += pages.emplace_back(std::move(page)).size(); });
  std::vector<api::Job> jobs;
  jobs.reserve(count);
  for (std::vector<api::Job>& page : pages)
    std::ranges::move(std::exchange(page, {}), std::back_inserter(jobs));
  return jobs;
}

void sortByAge(std::vector<api::Job>& jobs) {
  const auto age = [](const api::Job& job) {
    return std::tuple(job.metadata.creationTimestamp, !job.status.jobId, job.status.jobId);
  };
  if (!std::ranges::is_sorted(jobs, {}, age)) std::ranges::sort(jobs, {}, age);
}

Answer answerOf(int status, std::string_view body) {
  if (status != api::status::kDone) return {.status = status, .error = input::trimmed(std::string(body))};
  try {
    return {status, api::decodeView(body)};
  } catch (const InputError& error) {
    return {.error = std::string("the operator's answer cannot be read: ") + error.what()};
  }
}

std::unique_ptr<Gateway> openGateway(const Access& access) {
  const std::string socket = environmentVariable(api::kSocketVariable);
  const bool isInJob = !environmentVariable("GIVEWAY_JOB_UID").empty();
  const bool wantsKubeconfig = (!isInJob && !environmentVariable("KUBECONFIG").empty()) ||
                               access.needsKubeconfig || !access.kubeconfig.empty() ||
                               !access.context.empty();
  return socket.empty() || wantsKubeconfig ? gatewayWithoutVariable(access) : socketGateway(socket, access);
}

}  // namespace giveway::cli
