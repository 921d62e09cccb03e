#include "net/acceptor.hpp"

#include <sys/socket.h>

#include <stdexcept>

namespace giveway::net {

// Sockets are made here and handed to Asio, which cannot make them close-on-exec.
struct Acceptor::Impl : std::enable_shared_from_this<Impl> {
  Impl(EventLoop& loop, std::function<void(Tcp::socket)> callback)
      : listener(loop.impl().context), pause(loop), onAccept(std::move(callback)) {}

  void listen(const Endpoint& endpoint) {
    address = *Tcp::resolver(listener.get_executor())
                   .resolve(endpoint.host.empty() ? "0.0.0.0" : endpoint.host, std::to_string(endpoint.port),
                            Tcp::resolver::numeric_service)
                   .begin();
    const int descriptor =
        ::socket(address.protocol().family(), SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (descriptor < 0) throw boost::system::system_error(errno, boost::system::system_category());
    listener.assign(address.protocol(), descriptor);
    listener.set_option(Tcp::acceptor::reuse_address(true));
    listener.set_option(Tcp::no_delay(true));  // accepted sockets inherit it
    listener.bind(address);
    listener.listen();
    address = listener.local_endpoint();
  }

  void await() {
    listener.async_wait(Tcp::acceptor::wait_read, [weak = weak_from_this()](const ErrorCode&) {
      if (const auto self = weak.lock()) self->accept();
    });
  }

  void accept() {
    const int descriptor = ::accept4(listener.native_handle(), nullptr, nullptr, SOCK_CLOEXEC);
    if (descriptor < 0 && errno != EAGAIN && errno != ECONNABORTED) {
      // Out of descriptors or memory. The connection stays queued, so asking again at once would spin.
      pause.after(std::chrono::milliseconds(100), [this] { await(); });
      return;
    }
    await();
    if (descriptor >= 0) onAccept(Tcp::socket(listener.get_executor(), address.protocol(), descriptor));
  }

  Tcp::acceptor listener;
  Tcp::endpoint address;
  Timer pause;
  std::function<void(Tcp::socket)> onAccept;
};

Acceptor::Acceptor(EventLoop& loop, const Endpoint& endpoint, std::function<void(Tcp::socket)> onAccept)
    : impl_(std::make_shared<Impl>(loop, std::move(onAccept))) {
  try {
    impl_->listen(endpoint);
  } catch (const boost::system::system_error& error) {
    throw std::runtime_error("cannot listen on " + toString(endpoint) + ": " + error.code().message() +
                             "; choose a free port on an address of this machine");
  }
  impl_->await();
}

std::uint16_t Acceptor::port() const { return impl_->address.port(); }

}  // namespace giveway::net
