#include "tests/faults/agent.hpp"

namespace giveway::faults {

Agent::Agent(World& world, Machine& machine, Network& network, const api::Metadata& node)
    : world_(world),
      machine_(machine),
      network_(network),
      certificate_{.subject = {node.name, node.uid}, .notAfter = world.wall() + std::chrono::years{1}},
      runs_(machine, {kCapacity}, [this] { reportSoon(); }) {
  dial();
}

Agent::~Agent() {
  machine_.agentDied();
  if (world_.dice.oneIn(2)) send(std::nullopt);
}

void Agent::dial() {
  Operator* target = world_.now() >= network_.cutUntil ? network_.pickOperator() : nullptr;
  if (target == nullptr) return hangUp(false);
  const int connection = ++connection_;
  const auto toAgent = [this, &world = world_, &network = network_, connection, mailbox = life_.mailbox(),
                        lane = std::make_shared<Lane>()](const std::optional<api::Message>& message) {
    const auto deliver = [=, this] {
      mailbox([=, this] {
        if (connection == connection_) hear(message);
      });
    };
    for (int copies = world.mishap(20) ? 2 : 1; copies > 0; --copies)
      lane->carry(world, network.cutUntil, deliver);
  };
  toOperator_ = target->accept({certificate_, toAgent});
  lane_ = {};
  heardAt_ = world_.now();
  runs_.connected(certificate_.subject.unit, "");
  send(api::Hello{.version = "test",
                  .capacity = kCapacity,
                  .protocol = api::kProtocol,
                  .checkpoints = api::DumpStore{"shared", {40 * kGibibyte}},
                  .witness = runs_.witness()});
  report();
  ping(connection);
}

// What is still on its way to the agent is lost.
void Agent::hangUp(bool operatorKnows) {
  if (operatorKnows) send(std::nullopt);
  toOperator_ = nullptr;
  runs_.lostOperator();
  life_.after(world_.between(50, 1500), [this, connection = ++connection_] {
    if (connection == connection_) dial();
  });
}

void Agent::hear(const std::optional<api::Message>& message) {
  heardAt_ = world_.now();
  if (!message) return hangUp(false);
  if (const auto* assignment = std::get_if<api::Assignment>(&*message)) {
    machine_.noteOrders(*assignment);
    if (!runs_.assign(*assignment)) return hangUp(true);
    machine_.removeDumps(assignment->needlessDumps);
  }
  if (const auto* pong = std::get_if<api::Pong>(&*message)) runs_.extendLease(*pong);
  if (const auto* refusal = std::get_if<api::Refused>(&*message)) {
    if (refusal->revoked && !refusal->keepsRuns) runs_.stopAll();
    hangUp(true);
  }
}

void Agent::send(const std::optional<api::Message>& message) {
  if (!toOperator_) return;
  for (int copies = world_.mishap(20) ? 2 : 1; copies > 0; --copies)
    lane_.carry(world_, network_.cutUntil, [deliver = toOperator_, message] { deliver(message); });
}

void Agent::ping(int connection) {
  if (connection != connection_) return;
  if (world_.now() > heardAt_ + api::patienceFor(kLease)) return hangUp(true);
  if (runs_.isInformed() && (runs_.isCharging() || !machine_.dumps().empty())) report();
  send(api::Ping{machine_.now()});
  life_.after(api::pingIntervalFor(kLease), [this, connection] { ping(connection); });
}

void Agent::report() {
  api::Report report = runs_.report();
  report.dumps = machine_.dumps();
  send(report);
}

void Agent::reportSoon() {
  if (std::exchange(reportDue_, true)) return;
  life_.after({}, [this] {
    reportDue_ = false;
    report();
    if (runs_.hasForgottenRuns()) life_.after(Duration{1000}, [this] { runs_.settle(); });
  });
}

}  // namespace giveway::faults
