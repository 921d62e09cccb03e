// One step, in the supervisor of the node where srun runs: it joins srun to the step's nodes.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "agent/steps/allocation.hpp"
#include "net/channel.hpp"

namespace giveway::agent::steps {

class Coordinator {
 public:
  struct Surroundings {
    const api::RunKey& key;
    const api::RunSpec& run;
    Allocation& allocation;
    std::function<std::unique_ptr<net::Channel>(int rank)> connect;
    std::function<void(const RunEnding&)> onRunEnding;
    net::Callback onChange;  // a step has begun to wait, or has given its resources back
    std::function<void(const api::Step&)> onStep;  // when it begins, and when it ends
    bool runIsEnding = false;
  };

  // `onDone` may destroy this object.
  Coordinator(const Surroundings& around, std::unique_ptr<net::Channel> srun, net::Callback onDone);

  bool tryToStart(int step);  // whether it was waiting and has now started
  bool isUnderWay() const { return !nodes_.empty(); }
  void signalOtherNodes(int number);
  void fail(const std::string& reason);  // tells srun, and hears no more from it

 private:
  struct Node {
    std::unique_ptr<net::Channel> channel;
    int rank = 0;
    int tasksLeft = 0;
    bool owesInputTaken = false;
  };

  void hearFromSrun(const std::string& bytes);
  void hearFromNode(Node& node, const std::string& bytes);
  void acknowledgeInput(Node& node);
  void describeStep(int step);
  void release();

  const Surroundings& around_;
  std::unique_ptr<net::Channel> srun_;
  bool requested_ = false;
  bool failed_ = false;
  Request request_;
  std::optional<Demand> waiting_;
  Layout layout_;
  std::optional<api::Step> record_;  // while it is under way
  std::vector<Node> nodes_;          // filled once: their channels' handlers refer to them
};

}  // namespace giveway::agent::steps
