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
    net::Callback onChange;  // it has begun to wait, or has given room back
  };

  // `onDone` may destroy it.
  Coordinator(const Surroundings& around, std::unique_ptr<net::Channel> srun, net::Callback onDone);

  bool tryToStart(int step);  // whether it was waiting and has now started

 private:
  struct Node {
    std::unique_ptr<net::Channel> channel;
    int tasksLeft = 0;
    bool owesInputTaken = false;
  };

  void hearFromSrun(const std::string& bytes);
  void hearFromNode(Node& node, const std::string& bytes);
  void acknowledgeInput(Node& node);
  void describeStep(int step);
  void fail(const std::string& reason);
  void release();

  const Surroundings& around_;
  std::unique_ptr<net::Channel> srun_;
  Request request_;
  std::optional<Demand> waiting_;
  Layout layout_;
  std::vector<Node> nodes_;
};

}  // namespace giveway::agent::steps
