// The way in through an agent's socket, where the kernel says who calls.
#include <arpa/inet.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <cstring>

#include "agent/system/unix_socket.hpp"
#include "api/base64.hpp"
#include "cli/client/gateway.hpp"
#include "kube/pause.hpp"

namespace giveway::cli {
namespace {

constexpr Duration kPatienceForOutage = std::chrono::seconds{30};  // a standby takes over within half of it
constexpr Duration kQuietOutage = std::chrono::seconds{3};
constexpr Duration kRetryPace{250};
constexpr std::size_t kStatusDigits = 3;

// The agent may answer and hang up before it has read the question, so a failure shows only in the answer.
void sendAll(const agent::Descriptor& socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = TEMP_FAILURE_RETRY(::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
    if (sent < 0) return;
    bytes.remove_prefix(static_cast<std::size_t>(sent));
  }
}

std::optional<std::string> receive(const agent::Descriptor& socket, std::size_t size) {
  std::string bytes(size, '\0');
  for (std::size_t filled = 0; filled < size;) {
    const ssize_t got = TEMP_FAILURE_RETRY(::recv(socket.get(), bytes.data() + filled, size - filled, 0));
    if (got <= 0) return std::nullopt;
    filled += static_cast<std::size_t>(got);
  }
  return bytes;
}

std::optional<std::string> receiveFrame(const agent::Descriptor& socket) {
  std::uint32_t length = 0;
  const auto head = receive(socket, sizeof length);
  if (!head) return std::nullopt;
  std::memcpy(&length, head->data(), sizeof length);
  return receive(socket, ntohl(length));
}

class SocketGateway : public Gateway {
 public:
  SocketGateway(const std::string& path, std::string space)
      : path_(std::filesystem::absolute(path)), namedSpace_(std::move(space)) {}

  std::string ownSpace() override {
    if (namedSpace_.empty()) return valueOr(caller().space, kNoSpace);
    const std::vector<api::User> all = users(false);
    const auto byLogin = std::ranges::find(all, namedSpace_, &api::User::name);
    return byLogin != all.end() && std::ranges::count(all, namedSpace_, &api::User::space) == 0
               ? byLogin->space
               : namedSpace_;
  }
  Words ownNames() override { return {caller().name, std::to_string(::getuid())}; }

  std::vector<api::User> users(bool onlyCaller) override {
    return onlyCaller ? std::vector{caller()} : ask(api::ListUsers{}).users;
  }

  api::View objects(const std::string& plural) override { return ask(api::ListObjects{plural}); }

  bool hasPool(const std::string& name) override {
    return std::ranges::any_of(objects("computenodes").nodes, [&](const api::Node& node) {
      return node.isForJobs() && node.spec.pool == name;
    });
  }

  JobList jobs(const api::ListJobs& query) override {
    return {allPages(query, [this](const api::Call& call) { return ask(call); }), query.space.empty()};
  }

  void jobsInPages(const api::ListJobs& query, const OnPage& onPage) override {
    forEachPage(query, [this](const api::Call& call) { return ask(call); }, onPage);
  }

  void freshenOutlooks(std::span<api::Job> /*jobs*/) override {}
  std::optional<api::Loads> loads() override { return ask(api::ListLoads{}).loads; }

  std::optional<api::Job> create(api::Job job, const api::Variables& inherited,
                                 const std::stop_token& stop) override {
    const std::string name = job.metadata.name;
    if (stop.stop_requested()) throw std::runtime_error("interrupted; the job was not submitted");
    Answer answer =
        insist(api::SubmitJob{std::move(job), api::toBase64(api::packVariables(inherited))}, stop);
    if (answer.ok()) return std::move(answer.view.jobs.at(0));
    if (answer.status == api::status::kConflict) return std::nullopt;
    if (answer.status == api::status::kInDoubt)
      throw std::runtime_error(
          fmt::format("interrupted; the job may have been stored, under the name {}", name));
    throw std::runtime_error(answer.error + (answer.isOutage() ? "; the job was not submitted" : ""));
  }

  void remove(const api::Job& job) override {
    const Answer answer = insist(api::RemoveJob{job.metadata.uid}, {});
    if (!answer.ok() && answer.status != api::status::kNotFound) throw std::runtime_error(answer.error);
  }

  void change(const api::Job& job, const api::JobChange& change) override {
    const api::ChangeJob call{job.metadata.uid, change};
    if (change.signal.empty()) return void(ask(call));
    // Unlike the others, it must not be made twice.
    if (const Answer answer = askOperator(call, {}); !answer.ok()) throw std::runtime_error(answer.error);
  }

  void patchSpec(const api::Node& /*node*/, const std::string& /*patch*/) override {
    throw std::runtime_error("changing a node takes an administrator's kubeconfig");
  }

  std::optional<api::Job> awaitChange(const api::Job& job, const JobTest& /*isReached*/,
                                      std::chrono::seconds patience, const std::stop_token& stop) override {
    const api::Metadata& metadata = job.metadata;
    Answer answer{api::status::kDone};
    if (!seen_.empty())
      answer = askOperator(api::AwaitJob{metadata.space, metadata.name, seen_, patience}, stop);
    if (answer.ok())
      answer = askOperator(api::ListJobs{.space = metadata.space, .name = metadata.name}, stop);
    if (!answer.ok()) {
      if (!answer.isOutage() && answer.status != api::status::kTooMany)
        throw std::runtime_error(answer.error);
      kube::pause(kRetryPace, stop);
      return job;
    }
    seen_ = answer.view.version;
    if (answer.view.jobs.empty() || answer.view.jobs.front().metadata.uid != metadata.uid)
      return std::nullopt;
    return std::move(answer.view.jobs.front());
  }

  void watch(const JobList& /*list*/, const std::string& /*space*/, const OnChange& /*onChange*/) override {}

  Answer askOperator(const api::Call& call, const std::stop_token& stop) override {
    const char kind =
        std::holds_alternative<api::AwaitJob>(call) ? api::kAwaitingQuestion : api::kPromptQuestion;
    const std::string question =
        kind + api::encode(api::Question{call, environmentVariable("GIVEWAY_JOB_UID")});
    if (question.size() > api::kLargestQuestion) {
      return {.status = api::status::kInvalid,
              .error = fmt::format("the job is larger than the limit of {}",
                                   formatQuantity(Bytes{api::kLargestQuestion}))};
    }
    agent::Descriptor socket;
    try {
      socket = agent::connectTo(path_);
    } catch (const std::system_error& error) {
      return {.status = api::status::kInvalid,
              .error = fmt::format("{}; see {}", error.what(), api::kSocketVariable)};
    }
    if (!socket && !std::filesystem::is_socket(path_))
      return {.status = api::status::kInvalid,
              .error = fmt::format("there is no socket at {}; see {}", path_.string(), api::kSocketVariable)};
    if (!socket) return {.status = api::status::kAway, .error = "this node's agent is not running"};
    const std::stop_callback onStop(stop, [&socket] { ::shutdown(socket.get(), SHUT_RDWR); });
    sendAll(socket, agent::framed(question));
    const std::optional<std::string> text = receiveFrame(socket);
    const auto status = text ? wholeNumber(text->substr(0, kStatusDigits)) : std::nullopt;
    if (!status || text->size() < kStatusDigits)
      return {.status = api::status::kInDoubt, .error = "the connection to this node's agent broke"};
    return answerOf(static_cast<int>(*status), std::string_view(*text).substr(kStatusDigits));
  }

  api::View askHistory(const api::Call& call, Reach /*reach*/) override {
    Answer answer = insist(call, {});
    if (answer.status == api::status::kNoHistory) throw NoHistory(answer.error);
    if (!answer.ok()) throw std::runtime_error(answer.error);
    return std::move(answer.view);
  }

  Answer askToEnter(const api::EnterJob& call) override { return askOperator(call, {}); }

  net::TlsStream dial(const api::Entrance& entrance) override {
    return net::TlsStream({.endpoint = {entrance.address, static_cast<std::uint16_t>(entrance.port)},
                           .authority = entrance.authority,
                           .subject = net::Subject{entrance.node, entrance.nodeUid}});
  }

  Words backUp(const std::string& /*file*/) override {
    throw std::runtime_error("a backup takes an administrator's kubeconfig");
  }
  Words restore(const std::string& /*file*/) override {
    throw std::runtime_error("a restore takes an administrator's kubeconfig");
  }

  Examination examineApiServer(Bytes /*etcdQuota*/) override {
    return {
        .passedOver = {
            "the API server and etcd, which takes the installed giveway and an administrator's KUBECONFIG"}};
  }

 private:
  static constexpr const char* kNoSpace = "(none)";  // of someone who may only look

  const api::User& caller() {
    if (!caller_) caller_ = ask(api::ListUsers{true}).users.at(0);
    return *caller_;
  }

  api::View ask(const api::Call& call) {
    Answer answer = insist(call, {});
    if (answer.isOutage()) throw Outage(answer.error);
    if (!answer.ok()) throw std::runtime_error(answer.error);
    return std::move(answer.view);
  }

  // Every call can be repeated. A submission that may have been stored is repeated until its fate is known.
  Answer insist(const api::Call& call, const std::stop_token& stop) {
    const auto began = std::chrono::steady_clock::now();
    bool isInDoubt = false;
    for (bool hasSaidSo = false;;) {
      Answer answer = askOperator(call, stop);
      isInDoubt |= answer.isOutage() && answer.status != api::status::kAway &&
                   std::holds_alternative<api::SubmitJob>(call);
      if (!answer.isOutage()) hasGivenUp_ = false;
      if (!answer.isOutage() && (!isInDoubt || answer.status != api::status::kTooMany)) return answer;
      const auto waited = std::chrono::steady_clock::now() - began;
      hasGivenUp_ = hasGivenUp_ || waited > kPatienceForOutage;
      if (hasGivenUp_ && !isInDoubt) return answer;
      if (waited > kQuietOutage && !std::exchange(hasSaidSo, true))
        say(program_invocation_short_name,
            answer.error + (isInDoubt ? "; waiting to hear whether the job is stored" : "; trying again"));
      kube::pause(kRetryPace, stop);
      if (stop.stop_requested()) return isInDoubt ? Answer{api::status::kInDoubt} : answer;
    }
  }

  std::filesystem::path path_;
  std::string namedSpace_;
  std::optional<api::User> caller_;
  // On this outage, so that a command with many jobs does not wait for each.
  std::atomic<bool> hasGivenUp_ = false;
  std::string seen_;  // of the job that is awaited
};

}  // namespace

std::unique_ptr<Gateway> socketGateway(const std::string& path, const Access& access) {
  return std::make_unique<SocketGateway>(path, access.space);
}

}  // namespace giveway::cli
