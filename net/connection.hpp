// What stands behind a Channel. Operations under way share it, so it outlives the Channel that closed it.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>

#include "net/channel.hpp"
#include "net/event_loop_impl.hpp"

#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/ssl/stream.hpp>

namespace giveway::net {

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  using Socket = asio::generic::stream_protocol::socket;
  using Tls = asio::ssl::stream<Socket&>;

  explicit Connection(EventLoop& loop);

  // For whoever sets the connection up, who ends with open() or close().
  Socket& socket() { return socket_; }
  Tls& useTls(asio::ssl::context& context) { return tls_.emplace(socket_, context); }
  void closeUnlessOpenWithin(std::chrono::seconds limit, const std::string& reason);
  void open(std::optional<CertificateFacts> peer, std::string localAddress, std::string remoteAddress);
  void close(const std::string& reason);
  bool closed() const { return phase_ == Phase::Closed; }

  std::unique_ptr<Channel> channel();  // call it once

 private:
  class Handle;
  enum class Phase { Opening, Open, Lingering, Closed };

  void advanceSoon();
  void advance();
  void deliverMessages();
  void read();
  void write();
  void onWritten(const ErrorCode& error);
  void linger();

  EventLoop& loop_;
  Socket socket_;
  std::optional<Tls> tls_;
  Timer deadline_;
  Phase phase_ = Phase::Opening;
  std::string closeReason_;
  std::optional<CertificateFacts> peer_;
  std::string localAddress_;
  std::string remoteAddress_;

  std::shared_ptr<const Channel::Handlers> handlers_;  // shared with a running handler, which may drop them
  std::size_t maxMessageBytes_ = 0;
  bool advancePosted_ = false;

  std::array<char, 16384> chunk_ = {};
  std::string received_;
  bool reading_ = false;
  bool paused_ = false;

  std::string queued_;
  std::string beingWritten_;
  bool writeFailed_ = false;
  bool closeWhenDrained_ = false;
};

}  // namespace giveway::net
