// Asks nvidia-smi for the node's GPUs. With a driver in trouble it can hang for ever, so it is asked on a
// thread.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include "agent/daemon/gpu_list.hpp"

namespace giveway::agent {

class GpuSurvey {
 public:
  // Waits a few seconds for the first answer. If that is late or bad, the thread keeps asking, and calls
  // `onRecovery` once it gets a good one.
  explicit GpuSurvey(std::function<void()> onRecovery);
  ~GpuSurvey();

  Gpus result() const;

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace giveway::agent
