#include "agent/daemon/user_socket.hpp"

#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "agent/system/unix_socket.hpp"
#include "api/calls.hpp"
#include "input/file.hpp"

namespace giveway::agent {
namespace {

constexpr std::size_t kMostConnectionsOfUser = 2000;
constexpr int kPlacesOfUser = 8;
constexpr std::size_t kLargestAwaitingQuestion = 2000;
constexpr Duration kLifeOfLookUp = std::chrono::seconds{1};  // enough for the calls of one command
constexpr Duration kPatienceForCommand = std::chrono::seconds{10};
constexpr Duration kPatienceForOperator = std::chrono::seconds{60};

// Renamed into place, so that a command never finds the socket missing while an agent restarts.
Descriptor listenForEveryone(const Path& path) {
  const Path draft = path.string() + ".new";
  std::filesystem::remove(draft);
  Descriptor listener = listenAt(draft);
  checked(::chmod(draft.c_str(), 0666), "cannot open " + draft.string() + " to users");
  std::filesystem::rename(draft, path);
  return listener;
}

// Jobs do not inherit the higher limit: the process that forks them exists already.
std::size_t descriptorsForUsers() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
  return std::min<std::size_t>(limit.rlim_cur / 2, 100'000);
}

void turnAway(const Descriptor& socket, int status, const std::string& why) {
  const std::string frame = framed(std::to_string(status) + why);
  ::send(socket.get(), frame.data(), frame.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

}  // namespace

UserSocket::UserSocket(net::EventLoop& loop, const Path& path, LookUps& lookUps, Relay relay)
    : loop_(loop),
      lookUps_(lookUps),
      relay_(std::move(relay)),
      listener_(listenForEveryone(path)),
      watch_(loop, listener_.get(), net::Readiness::Readable, [this] { accept(); }),
      mostConnections_(descriptorsForUsers()) {}

void UserSocket::accept() {
  Descriptor socket = acceptOn(listener_);
  if (!socket) return;
  const std::uint32_t uid = credentialsOf(socket).uid;
  User& user = users_[uid];
  // When descriptors run short, those who have few still get in.
  if (user.connections >= (connections_ < mostConnections_ ? kMostConnectionsOfUser : 2)) {
    return turnAway(
        socket, api::status::kTooMany,
        fmt::format("you have {} commands under way on this node, the most allowed", user.connections));
  }
  ++connections_;
  ++user.connections;
  user.waiting.push_back(std::move(socket));
  admit(uid);
}

void UserSocket::admit(std::uint32_t uid) {
  User& user = users_.at(uid);
  if (user.waiting.empty() || user.isBeingLookedUp) return;
  if (!user.knownSince || sinceBoot() > *user.knownSince + kLifeOfLookUp) return lookUp(uid);
  for (; !user.waiting.empty() && user.places < kPlacesOfUser; user.waiting.pop_front())
    begin(uid, std::move(user.waiting.front()));
}

void UserSocket::lookUp(std::uint32_t uid) {
  const auto done = [this, uid](const std::optional<api::Person>& person) {
    User& user = users_.at(uid);
    user.isBeingLookedUp = false;
    if (person) {
      std::tie(user.person, user.knownSince) = std::pair(*person, sinceBoot());
      return admit(uid);
    }
    connections_ -= user.waiting.size();
    user.connections -= user.waiting.size();
    for (const Descriptor& socket : std::exchange(user.waiting, {}))
      turnAway(socket, api::status::kAway, "this node's user database does not answer");
  };
  users_.at(uid).isBeingLookedUp = true;
  try {
    lookUps_.identify(uid, done);
  } catch (const std::system_error&) {  // no thread can be had
    done(std::nullopt);
  }
}

void UserSocket::begin(std::uint32_t uid, Descriptor socket) {
  const std::int64_t request = ++lastRequest_;
  Call& call = calls_.try_emplace(request, loop_, uid).first->second;
  ++users_.at(uid).places;
  call.channel = net::adoptSocket(loop_, socket.release());
  // A call counts until the operator has answered it, or hanging up would be a way to send without limit.
  const auto onClose = [this, request, &call](const std::string& /*reason*/) {
    call.isRelayed ? call.channel.reset() : end(request);
  };
  call.channel->start({[this, request](const std::string& text) { hear(request, text); }, onClose},
                      api::kLargestQuestion);
  call.deadline.after(kPatienceForCommand, [this, request] { end(request); });
}

void UserSocket::hear(std::int64_t request, const std::string& text) {
  Call& call = calls_.at(request);
  call.channel->pauseReading(true);
  call.isRelayed = true;
  if (text.empty() || !input::isUtf8Text(text))
    return answer({request, api::status::kInvalid, "that is no question"});
  User& user = users_.at(call.uid);
  if (const auto refusal = relay_({request, user.person, text.substr(1)})) return answer(*refusal);
  call.deadline.after(kPatienceForOperator, [this, request] {
    answer({request, api::status::kInDoubt, "the operator does not answer"});
  });
  if (text.front() != api::kAwaitingQuestion || text.size() > kLargestAwaitingQuestion) return;
  call.hasPlace = false;
  --user.places;
  admit(call.uid);
}

void UserSocket::answer(const api::RelayedAnswer& answer) {
  const auto found = calls_.find(answer.request);
  if (found == calls_.end() || !std::exchange(found->second.isRelayed, false)) return;
  Call& call = found->second;
  if (!call.channel) return end(answer.request);
  call.channel->send(std::to_string(answer.status) + answer.body);
  call.channel->closeWhenDrained();
  call.deadline.after(kPatienceForCommand, [this, request = answer.request] { end(request); });
}

void UserSocket::lostOperator() {
  std::vector<std::int64_t> requests;
  requests.reserve(calls_.size());
  for (const auto& [request, call] : calls_) requests.push_back(request);
  for (const std::int64_t request : requests)
    answer({request, api::status::kInDoubt, "the connection to the operator broke"});
}

void UserSocket::end(std::int64_t request) {
  const std::uint32_t uid = calls_.at(request).uid;
  User& user = users_.at(uid);
  user.places -= calls_.at(request).hasPlace ? 1 : 0;
  --user.connections;
  --connections_;
  calls_.erase(request);
  admit(uid);
}

}  // namespace giveway::agent
