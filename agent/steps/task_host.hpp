// One step's tasks on one node, with their streams. They die with the channel to the coordinator.
#pragma once

#include <list>
#include <memory>
#include <optional>

#include "agent/steps/wire.hpp"
#include "agent/supervisor/workload.hpp"
#include "net/channel.hpp"

namespace giveway::agent::steps {

class TaskHost {
 public:
  // `onDone` may destroy this object.
  TaskHost(net::EventLoop& loop, Workload& workload, std::unique_ptr<net::Channel> channel,
           net::Callback onDone);
  ~TaskHost();

  void signal(int number);
  void announce(const RunEnding& ending);
  void close() { channel_->closeWhenDrained(); }

 private:
  struct Stream {
    Descriptor pipe;
    std::optional<net::DescriptorWatch> watch;
  };
  struct Task {
    int number = 0;
    pid_t process = 0;
    std::array<Stream, 3> streams;
    std::size_t inputWritten = 0;
  };

  void hear(const std::string& bytes);
  void start(const StartTasks& order);
  void startTask(const StartTasks& order, Program program, int localId);
  void ended(Task& task, const Exit& exit);
  void watchOutput(bool wanted);
  std::size_t forward(Task& task, int stream);
  void feed();

  net::EventLoop& loop_;
  Workload& workload_;
  std::unique_ptr<net::Channel> channel_;
  bool started_ = false;
  bool runIsEnding_ = false;
  std::list<Task> tasks_;
  std::string input_;
};

}  // namespace giveway::agent::steps
