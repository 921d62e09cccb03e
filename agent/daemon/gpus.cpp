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

// "NVIDIA A100-SXM4-80GB" becomes nvidia-a100-sxm4-80gb.
std::string asLabel(const std::string& name) {
  constexpr std::size_t kLongestLabel = 63;
  std::string label;
  for (const unsigned char letter : name.substr(0, kLongestLabel)) {
    if (std::isalnum(letter) != 0) {
      label += static_cast<char>(std::tolower(letter));
    } else if (!label.empty() && label.back() != '-') {
      label += '-';
    }
  }
  return label.substr(0, label.find_last_not_of('-') + 1);
}

Gpus unknownBecause(const std::string& cause) {
  return {.problem = "Its GPUs are unknown, because nvidia-smi " + cause +
                     ". Mend the driver, or give the agent --gpus, which is 0 on a node that has none."};
}

Gpus ask(const std::stop_token& stop) {
  std::vector<std::string> names;
  try {
    std::istringstream lines(net::outputOf(
        {.program = "nvidia-smi", .args = {"--query-gpu=name", "--format=csv,noheader"}, .mayBeQuoted = true},
        kLongestAnswer, stop));
    for (std::string name; std::getline(lines >> std::ws, name);) names.push_back(name);
  } catch (const std::exception& error) {
    return unknownBecause(std::string("has failed: ") + error.what());
  }
  const bool alike = !names.empty() && std::ranges::count(names, names[0]) == std::ssize(names);
  return {static_cast<int>(names.size()), alike ? asLabel(names[0]) : ""};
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
    shared_->result.emplace();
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
