#include "operator/adapters/agent_port.hpp"

#include "log/log.hpp"

namespace giveway::controller {
namespace {

constexpr Duration kLongestJoin = std::chrono::seconds{30};
constexpr std::size_t kMostQueuedBytes = 4 * api::kMaxMessageBytes;

}  // namespace

class AgentPort::Connection : public Link {
 public:
  Connection(AgentPort& port, std::unique_ptr<net::Channel> channel)
      : port_(port), channel_(std::move(channel)), timer_(port.loop_) {
    const bool known = channel_->peer().has_value();
    channel_->start({.onMessage = [this](const std::string& text) { receive(text); },
                     .onClose = [this](const std::string& reason) { drop(reason); }},
                    known ? api::kMaxMessageBytes : api::kMaxJoinBytes);
    if (!known) timer_.after(kLongestJoin, [this] { drop("it did not join in time"); });
  }

  void send(const api::Message& message) override {
    if (channel_->queuedBytes() < kMostQueuedBytes) return channel_->send(api::encode(message));
    // Only once, or a peer that goes on talking would put it off for ever.
    if (!std::exchange(isDeaf_, true)) timer_.after({}, [this] { drop("it does not read"); });
  }

  void close() override {
    closing_ = true;
    channel_->closeWhenDrained();
    timer_.after(kLongestJoin, [this] { drop("it does not read"); });
  }

 private:
  void receive(const std::string& text) {
    if (closing_) return;
    api::Message message;
    try {
      message = api::decode(text);
    } catch (const InputError& error) {
      return drop(error.what());
    }
    const bool isFirst = !std::exchange(hasSpoken_, true);
    if (const auto* tunnel = std::get_if<api::Tunnel>(&message);
        tunnel != nullptr && isFirst && channel_->peer()) {
      port_.switchboard_.offer(*tunnel, std::move(channel_));
      return void(port_.connections_.erase(this));
    }
    port_.controller_.heard(*this, channel_->peer(), message);
    if (!std::holds_alternative<api::Ping>(message)) port_.onNews_();
  }

  void drop(const std::string& reason) {
    if (!closing_) {
      log::info("a connection has ended",
                {{"peer", channel_->peer() ? channel_->peer()->subject.name : channel_->remoteAddress()},
                 {"reason", reason}});
      port_.controller_.closed(*this);
      port_.onNews_();
    }
    port_.connections_.erase(this);
  }

  AgentPort& port_;
  std::unique_ptr<net::Channel> channel_;
  net::Timer timer_;
  bool closing_ = false;
  bool hasSpoken_ = false;
  bool isDeaf_ = false;
};

AgentPort::AgentPort(net::EventLoop& loop, const net::Endpoint& endpoint, const net::TlsSettings& settings,
                     Controller& controller, Switchboard& switchboard, net::Callback onNews)
    : loop_(loop),
      controller_(controller),
      switchboard_(switchboard),
      onNews_(std::move(onNews)),
      listener_(loop, endpoint, settings,
                [this](std::unique_ptr<net::Channel> channel) { accept(std::move(channel)); }) {}

AgentPort::~AgentPort() = default;

void AgentPort::settleEarlyConnections() {
  if (controller_.willAcceptAgents()) return;
  for (auto& [node, channel] : std::exchange(early_, {})) accept(std::move(channel));
}

void AgentPort::accept(std::unique_ptr<net::Channel> channel) {
  if (controller_.willAcceptAgents() && channel->peer()) {
    std::unique_ptr<net::Channel>& place = early_[channel->peer()->subject.name];
    return void(place = std::move(channel));
  }
  if (!controller_.acceptsAgents()) return;  // they dial again
  auto connection = std::make_unique<Connection>(*this, std::move(channel));
  Connection* key = connection.get();
  connections_[key] = std::move(connection);
}

}  // namespace giveway::controller
