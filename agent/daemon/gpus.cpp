#include "agent/daemon/gpus.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <sstream>
#include <thread>
#include <utility>

#include "agent/daemon/hardware.hpp"
#include "log/log.hpp"
#include "net/subprocess.hpp"

namespace giveway::agent {
namespace {

using namespace std::chrono_literals;

constexpr auto kWaitAtStart = 5s;
constexpr auto kLongestAnswer = 2min;  // a driver that is not persistent takes seconds for each GPU
constexpr auto kPause = 10s;

Gpus unknownBecause(const std::string& cause) {
  return {.problem = "Its GPUs are unknown, because nvidia-smi " + cause +
                     ". Mend the driver, or give the agent --gpus, which is 0 on a node that has none."};
}

Gpus ask(const std::stop_token& stop) {
  const auto print = [&](const std::vector<std::string>& options) {
    return net::outputOf({.program = "nvidia-smi", .args = options, .mayBeQuoted = true}, kLongestAnswer,
                         stop);
  };
  try {
    const std::string report = print({"-q", "-x"});
    return gpusIn(report, report.find("<mig_device>") != report.npos ? print({"-L"}) : "");
  } catch (const std::exception& error) {
    return unknownBecause(std::string("has failed: ") + error.what());
  }
}

}  // namespace

// The thread is never joined, because a process that is stuck in the driver cannot be killed.
struct GpuSurvey::Shared {
  std::mutex mutex;
  std::condition_variable_any changed;
  std::optional<Gpus> result;
  std::stop_source stop;
  std::function<void()> onRecovery;

  void run() {
    while (!stop.stop_requested()) {
      const Gpus found = ask(stop.get_token());
      std::unique_lock lock(mutex);
      const bool isLate = std::exchange(result, found).has_value();
      changed.notify_all();
      if (found.problem.empty()) {
        if (isLate && !stop.stop_requested()) onRecovery();
        return;
      }
      changed.wait_for(lock, stop.get_token(), kPause, [] { return false; });
    }
  }
};

GpuSurvey::GpuSurvey(std::function<void()> onRecovery) : shared_(std::make_shared<Shared>()) {
  if (findProgram("nvidia-smi").empty()) {
    shared_->result = declaredGpus(0);
    return;
  }
  shared_->onRecovery = std::move(onRecovery);
  std::thread([shared = shared_] { shared->run(); }).detach();
  std::unique_lock lock(shared_->mutex);
  if (!shared_->changed.wait_for(lock, kWaitAtStart, [this] { return shared_->result.has_value(); }))
    shared_->result = unknownBecause("does not answer");
  if (!shared_->result->problem.empty())
    log::warning("the node takes no work", {{"cause", shared_->result->problem}});
}

GpuSurvey::~GpuSurvey() {
  const std::lock_guard lock(shared_->mutex);
  shared_->stop.request_stop();
}

Gpus GpuSurvey::result() const {
  const std::lock_guard lock(shared_->mutex);
  return *shared_->result;
}

}  // namespace giveway::agent
