#include "agent/steps/service.hpp"

#include <sys/socket.h>

#include <algorithm>

#include "agent/state/folders.hpp"
#include "agent/system/unix_socket.hpp"
#include "log/log.hpp"

namespace giveway::agent::steps {
namespace {

constexpr std::size_t kMostSteps = 512;  // more wait in the socket's backlog

// Read for each connection: the certificate is renewed during a long run.
net::TlsSettings currentSettings(const Site& site) {
  const StateFolder state{site.stateFolder};
  return {site.authority, net::Identity{readFile(state.certificate()), readFile(state.key())}};
}

}  // namespace

Service::Service(net::EventLoop& loop, Workload& workload,
                 std::function<void(const api::Outcome&)> onEndingElsewhere,
                 std::function<void(const api::Step&)> onStep)
    : loop_(loop),
      workload_(workload),
      run_(workload.launch().spec),
      allocation_(run_),
      surroundings_{workload.launch().key,
                    run_,
                    allocation_,
                    [this](int rank) { return connect(rank); },
                    [tell = std::move(onEndingElsewhere)](const RunEnding& news) {
                      for (const auto ending : {api::Ending::Stopped, api::Ending::TimeLimit,
                                                api::Ending::OutOfMemory, api::Ending::Lost}) {
                        if (news.ending == static_cast<int>(ending)) tell({ending, {}, news.message});
                      }
                    },
                    [this] { startWaitingSoon(); },
                    std::move(onStep)},
      socket_(listenAt(workload.spoolFolder() / kSocketName)),
      startTimer_(loop),
      renewalTimer_(loop) {
  workload.giveToUser(workload.spoolFolder() / kSocketName, 0600);
  watchSocket();
  if (run_.parts.size() == 1) return;
  listen();
  followCertificate();
}

// Listens again, on the same port, if the node's certificate has been renewed.
void Service::listen() {
  const net::TlsSettings settings = currentSettings(workload_.launch().site);
  if (listener_ && settings.identity->certificate == certificate_) return;
  listener_.reset();
  listener_.emplace(loop_, net::Endpoint{workload_.launch().address, port_}, settings,
                    [this](std::unique_ptr<net::Channel> channel) {
                      if (channel->peer()) callers_.push_back(std::move(channel));
                      admitCallers();
                    });
  port_ = listener_->port();
  certificate_ = settings.identity->certificate;
}

void Service::followCertificate() {
  using namespace std::chrono_literals;
  const auto left = net::inspect(certificate_).notAfter - std::chrono::system_clock::now();
  const Duration pause = listener_ ? std::chrono::floor<Duration>(left / 4) : Duration{};
  renewalTimer_.after(std::clamp<Duration>(pause, 250ms, 1h), [this] {
    try {
      listen();
    } catch (const std::runtime_error& error) {
      log::debug("cannot take up the node's certificate", {{"error", error.what()}});
    }
    followCertificate();
  });
}

void Service::open() {
  open_ = true;
  admitCallers();
  startWaitingSoon();
}

void Service::setPeers(const std::vector<api::Peer>& peers) {
  if (peers.size() != run_.parts.size() || peers == peers_) return;
  peers_ = peers;
  admitCallers();
  startWaitingSoon();
}

void Service::watchSocket() {
  if (!socketWatch_)
    socketWatch_.emplace(loop_, socket_.get(), net::Readiness::Readable, [this] { acceptSrun(); });
}

void Service::acceptSrun() {
  Descriptor socket = acceptOn(socket_);
  if (!socket) return;
  const bool belongs = workload_.contains(credentialsOf(socket).pid);
  std::unique_ptr<net::Channel> channel = net::adoptSocket(loop_, socket.release());
  const auto place = steps_.emplace(steps_.end());
  *place = std::make_unique<Coordinator>(surroundings_, std::move(channel), [this, place] {
    steps_.erase(place);
    watchSocket();
  });
  if (!belongs) (*place)->fail("only a job's own processes can start its steps");
  if (steps_.size() >= kMostSteps) socketWatch_.reset();
}

void Service::admitCallers() {
  if (!isReady()) return;
  for (std::unique_ptr<net::Channel>& channel : std::exchange(callers_, {})) {
    for (std::size_t rank = 0; channel && rank < peers_.size(); ++rank) {
      if (channel->peer()->subject == net::Subject{run_.parts[rank].node, peers_[rank].nodeUid})
        host(std::exchange(channel, nullptr));
    }
  }
}

void Service::host(std::unique_ptr<net::Channel> channel) {
  const auto place = hosts_.emplace(hosts_.end());
  *place = std::make_unique<TaskHost>(loop_, workload_, std::move(channel), [this, place] {
    hosts_.erase(place);
    if (hosts_.empty() && onClosed_) onClosed_();
  });
}

void Service::startWaitingSoon() {
  if (steps_.empty() || !isReady()) return;
  startTimer_.after({}, [this] {
    for (const auto& step : steps_) nextStep_ += static_cast<int>(isReady() && step->tryToStart(nextStep_));
  });
}

std::unique_ptr<net::Channel> Service::connect(int rank) {
  if (rank == run_.rank) {
    auto [near, far] = socketPair(SOCK_STREAM);
    host(net::adoptSocket(loop_, far.release()));
    return net::adoptSocket(loop_, near.release());
  }
  const auto position = static_cast<std::size_t>(rank);
  const api::Peer& peer = peers_.at(position);
  return net::connectTls(loop_, {peer.address, static_cast<std::uint16_t>(peer.port)},
                         currentSettings(workload_.launch().site),
                         {run_.parts.at(position).node, peer.nodeUid});
}

bool Service::hasTasks() const {
  return !hosts_.empty() || std::ranges::any_of(steps_, [](const auto& step) { return step->isUnderWay(); });
}

void Service::signalTasks(int number) {
  for (const auto& host : hosts_) host->signal(number);
}

void Service::signalOtherNodes(int number) {
  for (const auto& step : steps_) step->signalOtherNodes(number);
}

void Service::announce(const api::Outcome& outcome) {
  surroundings_.runIsEnding = true;
  const std::string place = run_.rank == 0 ? "" : " on " + run_.part().node;
  for (const auto& host : hosts_) host->announce({static_cast<int>(outcome.ending), outcome.message + place});
}

void Service::close(net::Callback onClosed) {
  open_ = false;
  onClosed_ = std::move(onClosed);
  for (const auto& host : hosts_) host->close();
  if (hosts_.empty()) onClosed_();
}

}  // namespace giveway::agent::steps
