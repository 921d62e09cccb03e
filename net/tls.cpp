// Both ends of setting up a TLS channel.
#include <sys/socket.h>

#include <cstring>
#include <map>
#include <stdexcept>
#include <vector>

#include "net/acceptor.hpp"
#include "net/connection.hpp"
#include "net/openssl.hpp"

#include <boost/asio/ssl/context.hpp>

namespace giveway::net {
namespace {

constexpr std::chrono::seconds handshakeLimit(10);

// Together these bound the memory that strangers can make a listener hold.
constexpr std::size_t maxHandshakes = 512;
constexpr long maxCertificateChainBytes = 16384;

asio::ssl::context makeContext(const TlsSettings& settings) {
  asio::ssl::context context(asio::ssl::context::tlsv13);
  SSL_CTX* native = context.native_handle();
  openssl::trustOnly(native, settings.authority);
  if (settings.identity) openssl::present(native, *settings.identity);
  context.set_verify_mode(asio::ssl::verify_peer);
  SSL_CTX_set_max_cert_list(native, maxCertificateChainBytes);
  SSL_CTX_set_num_tickets(native, 0);  // no resumption: every connection proves its certificate afresh
  return context;
}

std::optional<CertificateFacts> peerOf(Connection::Tls& tls) {
  const X509* certificate = SSL_get0_peer_certificate(tls.native_handle());
  if (certificate == nullptr) return std::nullopt;
  return openssl::factsOf(*certificate);
}

std::string addressOf(const Connection::Socket::endpoint_type& generic) {
  Tcp::endpoint endpoint;
  std::memcpy(endpoint.data(), generic.data(), std::min(generic.size(), endpoint.capacity()));
  const auto address = endpoint.address();
  if (address.is_v6() && address.to_v6().is_v4_mapped()) {
    return asio::ip::make_address_v4(asio::ip::v4_mapped, address.to_v6()).to_string();
  }
  return address.to_string();
}

void open(Connection& connection, std::optional<CertificateFacts> peer) {
  ErrorCode gone;  // a connection that was reset has no address, and its first read will say so
  connection.open(std::move(peer), addressOf(connection.socket().local_endpoint(gone)),
                  addressOf(connection.socket().remote_endpoint(gone)));
}

std::string describe(const Subject& subject) { return "CN=" + subject.name + ",OU=" + subject.unit; }

class Dialler : public std::enable_shared_from_this<Dialler> {
 public:
  Dialler(std::shared_ptr<Connection> connection, Endpoint endpoint, const TlsSettings& settings,
          Subject expected)
      : connection_(std::move(connection)), endpoint_(std::move(endpoint)), expected_(std::move(expected)) {
    auto context = makeContext(settings);
    tls_ = &connection_->useTls(context);
  }

  void dial() {
    connection_->closeUnlessOpenWithin(handshakeLimit, failure("no answer within ten seconds"));
    ErrorCode notNumeric;
    const auto address = asio::ip::make_address(endpoint_.host, notNumeric);
    if (notNumeric) return resolve();  // which starts a thread
    candidates_.emplace_back(address, endpoint_.port);
    connectToNext({});
  }

 private:
  std::string failure(const std::string& why) const {
    return "cannot connect to " + toString(endpoint_) + ": " + why;
  }

  void resolve() {
    resolver_.emplace(connection_->socket().get_executor())
        .async_resolve(
            endpoint_.host, std::to_string(endpoint_.port), Tcp::resolver::numeric_service,
            [self = shared_from_this()](const ErrorCode& error, const Tcp::resolver::results_type& found) {
              self->candidates_.assign(found.begin(), found.end());
              self->connectToNext(error);
            });
  }

  void connectToNext(const ErrorCode& lastError) {
    if (connection_->closed()) return;
    if (tried_ == candidates_.size()) return connection_->close(failure(lastError.message()));
    const Tcp::endpoint& candidate = candidates_[tried_++];

    // Asio's own sockets are not close-on-exec.
    const int descriptor = ::socket(candidate.protocol().family(), SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0) return connectToNext({errno, boost::system::system_category()});
    auto& socket = connection_->socket();
    socket.close();
    socket.assign(candidate.protocol(), descriptor);
    socket.set_option(Tcp::no_delay(true));
    socket.async_connect(candidate, [self = shared_from_this()](const ErrorCode& error) {
      if (error) return self->connectToNext(error);
      self->tls_->async_handshake(Connection::Tls::client,
                                  [self](const ErrorCode& result) { self->onHandshake(result); });
    });
  }

  void onHandshake(const ErrorCode& error) {
    if (connection_->closed()) return;
    if (const long verdict = SSL_get_verify_result(tls_->native_handle()); verdict != X509_V_OK) {
      return connection_->close(failure(std::string("its certificate is not trusted (") +
                                        X509_verify_cert_error_string(verdict) +
                                        "); check the certificate authority and this machine's clock"));
    }
    if (error) return connection_->close(failure("the TLS handshake failed: " + error.message()));
    auto peer = peerOf(*tls_);
    if (!peer || peer->subject != expected_) {
      return connection_->close(failure("its certificate is for " +
                                        describe(peer ? peer->subject : Subject{}) + ", not " +
                                        describe(expected_) + "; check the address"));
    }
    open(*connection_, std::move(peer));
  }

  std::shared_ptr<Connection> connection_;
  Connection::Tls* tls_ = nullptr;
  Endpoint endpoint_;
  Subject expected_;
  std::optional<Tcp::resolver> resolver_;
  std::vector<Tcp::endpoint> candidates_;
  std::size_t tried_ = 0;
};

}  // namespace

struct TlsListener::Impl : std::enable_shared_from_this<Impl> {
  Impl(EventLoop& eventLoop, const Endpoint& endpoint, const TlsSettings& settings,
       std::function<void(std::unique_ptr<Channel>)> callback)
      : loop(eventLoop),
        context(makeContext(settings)),
        onAccept(std::move(callback)),
        acceptor(loop, endpoint, [this](Tcp::socket socket) { shakeHands(std::move(socket)); }) {}

  void shakeHands(Tcp::socket socket) {
    // The oldest gives way, so that peers who connect and say nothing cannot shut the others out.
    if (handshakes.size() >= maxHandshakes) handshakes.erase(handshakes.begin());
    const auto connection = std::make_shared<Connection>(loop);
    connection->socket() = std::move(socket);
    connection->closeUnlessOpenWithin(handshakeLimit, "the TLS handshake took too long");
    handshakes.emplace(++accepted, connection->channel());
    auto& tls = connection->useTls(context);
    tls.async_handshake(Connection::Tls::server, [weak = weak_from_this(), number = accepted, connection,
                                                  &tls](const ErrorCode& error) {
      const auto self = weak.lock();
      if (!self) return;
      auto entry = self->handshakes.extract(number);
      if (error || connection->closed()) return;
      open(*connection, peerOf(tls));
      self->onAccept(std::move(entry.mapped()));
    });
  }

  EventLoop& loop;
  asio::ssl::context context;
  std::function<void(std::unique_ptr<Channel>)> onAccept;
  std::uint64_t accepted = 0;
  std::map<std::uint64_t, std::unique_ptr<Channel>> handshakes;  // under way, oldest first
  Acceptor acceptor;
};

TlsListener::TlsListener(EventLoop& loop, const Endpoint& endpoint, const TlsSettings& settings,
                         std::function<void(std::unique_ptr<Channel>)> onAccept) {
  if (!settings.identity) {
    throw std::invalid_argument("cannot serve TLS on " + toString(endpoint) +
                                " without a certificate and key");
  }
  impl_ = std::make_shared<Impl>(loop, endpoint, settings, std::move(onAccept));
}

TlsListener::~TlsListener() = default;

std::uint16_t TlsListener::port() const { return impl_->acceptor.port(); }

std::unique_ptr<Channel> connectTls(EventLoop& loop, const Endpoint& endpoint, const TlsSettings& settings,
                                    const Subject& expected) {
  const auto connection = std::make_shared<Connection>(loop);
  std::make_shared<Dialler>(connection, endpoint, settings, expected)->dial();
  return connection->channel();
}

}  // namespace giveway::net
