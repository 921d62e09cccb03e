// One life of an operator: the real Controller, with the simulation's store, clock and connections.
#pragma once

#include "tests/faults/api_server.hpp"
#include "tests/faults/database.hpp"

namespace giveway::faults {

inline constexpr Duration kLease = std::chrono::seconds{10};

// What an agent and an operator share. Either may let go of it without the other knowing.
struct Connection {
  net::CertificateFacts certificate;
  std::function<void(const std::optional<api::Message>&)> toAgent;  // nothing is the end
};

class Operator : controller::Store, controller::Database, controller::Clock {
 public:
  Operator(World& world, ApiServer& server, faults::Database& database, const std::string& name,
           bool recordsFirst);
  ~Operator() override;

  // Returns how to reach it on this connection.
  std::function<void(const std::optional<api::Message>&)> accept(const Connection& connection);
  const controller::Leadership& leadership() const { return controller_.leadership(); }
  void pause(Duration length) { life_.pause(length); }

 private:
  struct Link : controller::Link {
    Connection connection;
    bool open = true;
    std::optional<std::vector<std::optional<api::Message>>> unread;  // while it has come early
    void send(const api::Message& message) override { connection.toAgent(message); }
    void close() override {
      if (std::exchange(open, false)) connection.toAgent(std::nullopt);
    }
  };

  Time wall() const override { return world_.wall() + skew_; }
  Time steady() const override { return Time{world_.now()} + std::chrono::hours{1}; }
  void submit(controller::Request request, std::function<void(const controller::Answer&)> done) override;
  void followPodsOn(const std::string& node, bool follows) override;
  void submit(controller::Database::Lane lane, Work work, Done done) override;
  void wake(Duration delay = {});
  void hear(Link& link, const std::optional<api::Message>& message);
  void settleEarlyConnections();

  World& world_;
  ApiServer& server_;
  faults::Database& database_;
  std::array<faults::Lane, 3> lanes_;
  bool recordsFirst_;
  Duration skew_ = world_.between(-3000, 3000);
  controller::Metrics metrics_;
  controller::Controller controller_;
  std::list<Link> links_;
  bool watching_ = false;
  std::optional<Duration> wakeAt_;
  Life life_{world_};
};

}  // namespace giveway::faults
