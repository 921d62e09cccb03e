#include "net/channel.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <set>
#include <vector>

#include <gmock/gmock.h>

#include "net/http_server.hpp"
#include "tests/net/authority.hpp"
#include "tests/net/run_loop.hpp"

namespace giveway::net {
namespace {

using test::makeAuthority;
using test::makeIdentity;
using test::runUntil;
using testing::ElementsAre;
using testing::HasSubstr;

// One end of a channel, and all that it has heard.
struct End {
  void start(std::unique_ptr<Channel> started, std::size_t limit = 16 << 20) {
    channel = std::move(started);
    channel->start({.onMessage =
                        [this](const std::string& message) {
                          messages.push_back(message);
                          if (afterMessage) afterMessage();
                        },
                    .onClose = [this](const std::string& reason) { closes.push_back(reason); },
                    .onDrained = [this] { ++drains; }},
                   limit);
  }

  std::unique_ptr<Channel> channel;
  std::vector<std::string> messages;
  std::vector<std::string> closes;
  int drains = 0;
  Callback afterMessage;
};

std::set<int> entriesOf(const char* folder) {
  std::set<int> numbers;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    numbers.insert(std::stoi(entry.path().filename()));
  }
  return numbers;
}

TEST(Endpoint, IsParsedOrRefused) {
  EXPECT_EQ(parseEndpoint("[::1]:80").host, "::1");
  for (const char* good : {"node-1:7443", "[::1]:65535", ":0"})
    EXPECT_EQ(toString(parseEndpoint(good)), good);
  for (const char* bad :
       {"", "node", "node:", "node:65536", "node:-1", "node:8x", "::1:80", "[::1]", "http://a:1"}) {
    EXPECT_THROW(parseEndpoint(bad), std::invalid_argument) << bad;
  }
}

struct UnixChannel : testing::Test {
  void SetUp() override {
    std::array<int, 2> ends = {};
    ASSERT_EQ(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
    left.start(adoptSocket(loop, ends[0]));
    right.start(adoptSocket(loop, ends[1]), 100);
  }

  EventLoop loop;
  End left;
  End right;
};

TEST_F(UnixChannel, AMessageOverTheLimitClosesIt) {
  left.channel->send(std::string(100, 'x'));
  left.channel->send(std::string(101, 'x'));
  runUntil(loop, [&] { return !left.closes.empty() && !right.closes.empty(); });
  EXPECT_THAT(right.messages, ElementsAre(std::string(100, 'x')));
  EXPECT_THAT(right.closes, ElementsAre(HasSubstr("101 bytes")));
}

TEST_F(UnixChannel, PausingHoldsBackEvenWhatHasArrived) {
  right.afterMessage = [&] { right.channel->pauseReading(true); };
  for (const char* message : {"1", "2", "3"}) left.channel->send(message);
  runUntil(loop, [&] { return left.drains > 0 && !right.messages.empty(); });
  EXPECT_THAT(right.messages, ElementsAre("1"));
  EXPECT_EQ(left.channel->queuedBytes(), 0);

  right.afterMessage = nullptr;
  left.channel.reset();
  right.channel->pauseReading(false);
  runUntil(loop, [&] { return !right.closes.empty(); });
  EXPECT_THAT(right.messages, ElementsAre("1", "2", "3"));
}

TEST_F(UnixChannel, AHandlerMayDestroyItAndNoneRunsAfterwards) {
  right.afterMessage = [&] { right.channel.reset(); };
  left.channel->send("1");
  left.channel->send("2");
  runUntil(loop, [&] { return !left.closes.empty(); });
  EXPECT_THAT(right.messages, ElementsAre("1"));
  EXPECT_THAT(right.closes, ElementsAre());
}

TEST_F(UnixChannel, WritingToAPeerThatHasGoneStillHearsItsLastWords) {
  left.channel->send("last");
  left.channel.reset();
  right.channel->send("too late");
  runUntil(loop, [&] { return !right.closes.empty(); });
  EXPECT_THAT(right.messages, ElementsAre("last"));
}

struct TlsChannel : testing::Test {
  void connect(const TlsSettings& settings, const Subject& expected, const std::string& host = "127.0.0.1") {
    client.start(connectTls(loop, {host, listener->port()}, settings, expected));
    client.channel->send("hello");
  }

  void runUntilHeardOrClosed() {
    runUntil(loop, [&] { return !server.messages.empty() || !client.closes.empty(); });
  }

  const std::set<int> inherited = entriesOf("/proc/self/fd");
  const Identity authority = makeAuthority();
  const TlsSettings anonymous{.authority = authority.certificate};
  const Subject serverName{.name = "operator", .unit = "control"};
  const TlsSettings serving{authority.certificate, makeIdentity(authority, serverName)};
  EventLoop loop;
  End server;
  End client;
  std::optional<TlsListener> listener{
      std::in_place, loop, Endpoint{"127.0.0.1", 0}, serving,
      [this](std::unique_ptr<Channel> channel) { server.start(std::move(channel)); }};
};

TEST_F(TlsChannel, CarriesWholeMessagesInOrderAndNamesBothEnds) {
  const Subject node{.name = "node-1", .unit = "uid"};
  const std::string large(8 << 20, 'x');
  connect({authority.certificate, makeIdentity(authority, node)}, serverName);
  client.channel->send("");
  client.channel->send(large);
  client.channel->closeWhenDrained();
  runUntil(loop, [&] { return !server.closes.empty() && !client.closes.empty(); });
  EXPECT_TRUE(server.messages == (std::vector<std::string>{"hello", "", large}));
  EXPECT_EQ(server.channel->peer()->subject, node);
  EXPECT_EQ(client.channel->peer()->subject, serverName);
  EXPECT_EQ(server.channel->remoteAddress(), "127.0.0.1");
}

TEST_F(TlsChannel, AcceptsAClientWithNoCertificateAsNobody) {
  connect(anonymous, serverName, "localhost");
  runUntilHeardOrClosed();
  ASSERT_THAT(server.messages, ElementsAre("hello"));
  EXPECT_FALSE(server.channel->peer());
}

TEST_F(TlsChannel, RefusesAClientFromAForeignAuthority) {
  connect({authority.certificate, makeIdentity(makeAuthority(), {.name = "node-1"})}, serverName);
  runUntilHeardOrClosed();
  EXPECT_FALSE(server.channel);
}

TEST_F(TlsChannel, RefusesAnExpiredClient) {
  connect({authority.certificate, makeIdentity(authority, {.name = "n"}, std::chrono::minutes(-1))},
          serverName);
  runUntilHeardOrClosed();
  EXPECT_FALSE(server.channel);
}

TEST_F(TlsChannel, SaysNothingToAServerFromAForeignAuthority) {
  connect({.authority = makeAuthority().certificate}, serverName);
  runUntilHeardOrClosed();
  EXPECT_THAT(client.closes, ElementsAre(HasSubstr("not trusted")));
  EXPECT_THAT(server.messages, ElementsAre());
}

TEST_F(TlsChannel, SaysNothingToAServerWithAnotherSubject) {
  connect(anonymous, {.name = "operator", .unit = "other"});
  runUntil(loop, [&] { return !server.closes.empty() && !client.closes.empty(); });
  EXPECT_THAT(client.closes, ElementsAre(HasSubstr("OU=control, not CN=operator,OU=other")));
  EXPECT_THAT(server.messages, ElementsAre());
}

TEST_F(TlsChannel, ReportsARefusedConnection) {
  const Endpoint endpoint{"127.0.0.1", listener->port()};
  listener.reset();
  client.start(connectTls(loop, endpoint, anonymous, serverName));
  runUntilHeardOrClosed();
  EXPECT_THAT(client.closes, ElementsAre(HasSubstr(toString(endpoint) + ": Connection refused")));
}

TEST_F(TlsChannel, StartsNoThreadAndLeaksNoDescriptorToAChild) {
  const auto threads = entriesOf("/proc/self/task");
  connect(anonymous, serverName);
  runUntilHeardOrClosed();
  EXPECT_EQ(entriesOf("/proc/self/task"), threads);
  for (const int descriptor : entriesOf("/proc/self/fd")) {
    EXPECT_TRUE(inherited.contains(descriptor) || ::fcntl(descriptor, F_GETFD) != 0) << descriptor;
  }
}

TEST_F(TlsChannel, AListenerOutOfDescriptorsWaitsIdlyAndThenAccepts) {
  connect(anonymous, serverName);
  rlimit usual = {};
  ASSERT_EQ(::getrlimit(RLIMIT_NOFILE, &usual), 0);
  const rlimit none{.rlim_cur = 0, .rlim_max = usual.rlim_max};
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &none), 0);
  Timer relief(loop);
  relief.after(std::chrono::milliseconds(300), [&] { loop.stop(); });
  const std::clock_t before = std::clock();
  loop.run();
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 20);
  EXPECT_FALSE(server.channel);

  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &usual), 0);
  runUntilHeardOrClosed();
  EXPECT_THAT(server.messages, ElementsAre("hello"));
}

std::string askHttpServer(const std::string& request) {
  EventLoop loop;
  const HttpServer server(loop, {"127.0.0.1", 0}, [](const HttpRequest& request, const Respond& respond) {
    respond({.body = "at " + request.path});
  });
  const int socket = ::socket(AF_INET, SOCK_STREAM, 0);
  const sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(server.port()), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  EXPECT_EQ(::connect(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  EXPECT_EQ(::write(socket, request.data(), request.size()), request.size());
  std::string answer;
  runUntil(loop, [&] {
    std::array<char, 1024> chunk = {};
    const ssize_t size = ::recv(socket, chunk.data(), chunk.size(), MSG_DONTWAIT);
    if (size > 0) answer.append(chunk.data(), static_cast<std::size_t>(size));
    return size == 0 || (size < 0 && errno != EAGAIN);
  });
  ::close(socket);
  return answer;
}

TEST(HttpServer, ServesOnlySmallGetAndPostRequests) {
  using testing::StartsWith;
  EXPECT_THAT(askHttpServer("GET /metrics?a=b HTTP/1.1\r\n\r\n"),
              testing::AllOf(StartsWith("HTTP/1.1 200"), testing::EndsWith("\r\n\r\nat /metrics")));
  EXPECT_THAT(askHttpServer("PUT / HTTP/1.1\r\n\r\n"), StartsWith("HTTP/1.1 405"));
  EXPECT_THAT(askHttpServer("POST / HTTP/1.1\r\nContent-Length: 2\r\n\r\nab"), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(askHttpServer("POST / HTTP/1.1\r\nContent-Length: 2000000\r\n\r\n"),
              StartsWith("HTTP/1.1 400"));
  EXPECT_THAT(askHttpServer("GET /" + std::string(9000, 'x')), StartsWith("HTTP/1.1 400"));
}

}  // namespace
}  // namespace giveway::net
