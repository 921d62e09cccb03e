#include "net/http_server.hpp"

#include <map>
#include <tuple>

#include "net/acceptor.hpp"

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

namespace giveway::net {
namespace {

namespace http = boost::beast::http;

constexpr std::size_t maxRequestBytes = 8192;
constexpr std::size_t maxExchanges = 128;
constexpr std::chrono::seconds exchangeLimit(10);

// One request and its answer. The connection is then closed.
struct Exchange {
  Exchange(EventLoop& loop, Tcp::socket accepted) : socket(std::move(accepted)), deadline(loop) {}

  Tcp::socket socket;
  Timer deadline;
  boost::beast::flat_buffer buffer{maxRequestBytes};
  http::request_parser<http::empty_body> parser;
  http::response<http::string_body> response;
};

}  // namespace

struct HttpServer::Impl : std::enable_shared_from_this<Impl> {
  Impl(EventLoop& eventLoop, const Endpoint& endpoint, std::function<Page(const std::string&)> callback)
      : loop(eventLoop),
        serve(std::move(callback)),
        acceptor(loop, endpoint, [this](Tcp::socket socket) { begin(std::move(socket)); }) {}

  ~Impl() {
    while (!exchanges.empty()) end(exchanges.begin()->first);
  }

  void begin(Tcp::socket socket) {
    // The oldest gives way, so that peers who connect and say nothing cannot shut a probe out.
    if (exchanges.size() >= maxExchanges) end(exchanges.begin()->first);
    const auto number = ++accepted;
    const auto exchange = exchanges[number] = std::make_shared<Exchange>(loop, std::move(socket));
    exchange->deadline.after(exchangeLimit, [this, number] { end(number); });
    http::async_read_header(exchange->socket, exchange->buffer, exchange->parser,
                            [weak = weak_from_this(), number, exchange](const ErrorCode& error, std::size_t) {
                              if (const auto self = weak.lock()) self->answer(number, exchange, error);
                            });
  }

  void answer(std::uint64_t number, const std::shared_ptr<Exchange>& exchange, const ErrorCode& error) {
    if (!exchange->socket.is_open() || !exchange->parser.got_some()) return end(number);
    Page page = error ? Page{.status = 400, .body = "send an HTTP request of at most 8 KiB\n"}
                      : pageFor(exchange->parser.get());
    auto& response = exchange->response;
    response.result(static_cast<unsigned>(page.status));
    response.set(http::field::content_type, page.contentType);
    response.set(http::field::allow, "GET");
    response.keep_alive(false);
    response.body() = std::move(page.body);
    response.prepare_payload();
    http::async_write(exchange->socket, response,
                      [weak = weak_from_this(), number, exchange](const ErrorCode&, std::size_t) {
                        if (const auto self = weak.lock()) self->end(number);
                      });
  }

  Page pageFor(const http::request<http::empty_body>& request) const {
    if (request.method() != http::verb::get) return {.status = 405, .body = "only GET is served\n"};
    const auto target = request.target();
    return serve(std::string(target.substr(0, target.find('?'))));
  }

  void end(std::uint64_t number) {
    const auto entry = exchanges.extract(number);
    if (!entry) return;
    entry.mapped()->deadline.cancel();
    ErrorCode ignored;
    std::ignore = entry.mapped()->socket.close(ignored);
  }

  EventLoop& loop;
  std::function<Page(const std::string&)> serve;
  std::uint64_t accepted = 0;
  std::map<std::uint64_t, std::shared_ptr<Exchange>> exchanges;  // oldest first
  Acceptor acceptor;
};

HttpServer::HttpServer(EventLoop& loop, const Endpoint& endpoint,
                       std::function<Page(const std::string& path)> serve)
    : impl_(std::make_shared<Impl>(loop, endpoint, std::move(serve))) {}

HttpServer::~HttpServer() = default;

std::uint16_t HttpServer::port() const { return impl_->acceptor.port(); }

}  // namespace giveway::net
