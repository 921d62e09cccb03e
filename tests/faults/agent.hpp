// One life of an agent: the real RunTable, and a connection that behaves like the real Session's.
#pragma once

#include "agent/daemon/run_table.hpp"
#include "tests/faults/machine.hpp"
#include "tests/faults/operator.hpp"

namespace giveway::faults {

struct Network {
  std::function<Operator*()> pickOperator;  // as a Service does; it may be none
  Duration cutUntil{};
};

class Agent {
 public:
  Agent(World& world, Machine& machine, Network& network, const api::Metadata& node);
  ~Agent();

  void hangUp(bool operatorKnows);

 private:
  void dial();
  void hear(const std::optional<api::Message>& message);
  void send(const std::optional<api::Message>& message);
  void ping(int connection);
  void report();
  void reportSoon();

  World& world_;
  Machine& machine_;
  Network& network_;
  net::CertificateFacts certificate_;
  Life life_{world_};
  agent::RunTable runs_;
  int connection_ = 0;
  std::function<void(const std::optional<api::Message>&)> toOperator_;
  Lane lane_;
  Duration heardAt_{};
  bool reportDue_ = false;
};

}  // namespace giveway::faults
