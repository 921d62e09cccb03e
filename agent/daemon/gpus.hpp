// Asks nvidia-smi for the node's GPUs. With a driver in trouble it can hang for ever, so it is asked on a
// thread.
#pragma once

#include <functional>
#include <memory>
#include <string>

namespace giveway::agent {

struct Gpus {
  int count = 0;
  std::string type;     // as a label's value, if all are of one model
  std::string problem;  // a sentence on why they are not known
};

class GpuSurvey {
 public:
  // It waits a few seconds for the first answer, and then asks again and again until one is good.
  // `onRecovery` is called then, on another thread.
  explicit GpuSurvey(std::function<void()> onRecovery);
  ~GpuSurvey();

  Gpus result() const;

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace giveway::agent
