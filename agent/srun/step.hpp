// srun's side of a step: it passes input and signals to the tasks, and their output to the user.
#pragma once

#include <chrono>
#include <functional>

#include "agent/srun/printer.hpp"
#include "agent/srun/signals.hpp"
#include "agent/srun/terminal.hpp"

namespace giveway::agent::srun {

// The way to a step's coordinator. Its methods throw std::runtime_error once that is out of reach for good.
class Line {
 public:
  virtual ~Line() = default;

  virtual int descriptor() const = 0;  // negative while it is down; receive() then tries to mend it
  virtual bool hasMore() const { return false; }  // than the descriptor shows
  virtual void send(const std::string& bytes) = 0;
  virtual std::vector<steps::Message> receive() = 0;  // what has arrived
  virtual bool isFromSupervisor(pid_t /*sender*/) const { return false; }

  // Waits for the line or for one of two other descriptors, which may be negative, and says which are ready.
  // It comes back soon in any case if the line is down, or if it is to `glance`.
  struct Ready {
    bool line = false;
    bool first = false;
    bool second = false;
  };
  Ready wait(int first, int second = -1, bool glance = false) const;
};

class Step {
 public:
  struct Role {
    const char* program = "srun";
    bool onlyAttaches = false;  // to a step that is under way, which goes on when it leaves
    // Ends the step by force. With it, a second Ctrl-C does that, and so do SIGTERM and SIGHUP if it
    // `ownsJob`.
    std::function<void()> stop;
    bool ownsJob = false;
  };

  Step(Settings options, Line& line, Signals& signals, Role role);

  int run();  // returns the exit code
  bool hasStarted() const { return printer_.has_value(); }
  bool hasEnded() const { return hasStarted() && tasksLeft_ == 0; }
  int interruptedBy() const { return interruptedBy_; }  // the last signal that asked it to end, or 0

 private:
  struct Left {};  // before the step's end

  void loop();
  bool isOver() const { return printer_ && tasksLeft_ == 0; }
  void send(steps::Message message);
  void takeSignals();
  void take(const Signals::Caught& signal);
  void interrupt(int number);
  void passOnInput();
  void hear(const steps::Message& message);
  void begin(const steps::Started& started);
  void notice(const steps::Notice& notice);
  void ended(const steps::TaskEnded& end);
  void tell(const std::string& text);
  void settleTerminal();

  Settings options_;
  Line& line_;
  Signals& signals_;
  Role role_;
  Terminal terminal_;
  Descriptor inputFile_;
  std::optional<Printer> printer_;  // once the step has started
  std::vector<std::string> nodeOfTask_;
  std::size_t tasksLeft_ = 0;
  steps::JobState state_ = steps::JobState::Running;
  bool hasTerminal_ = false;
  bool mayRead_ = false;
  bool inputHasEnded_ = false;
  bool hasStopped_ = false;
  int interruptedBy_ = 0;
  std::chrono::steady_clock::time_point interruptedAt_;
  int highestCode_ = 0;
  std::optional<int> cutWith_;
};

}  // namespace giveway::agent::srun
