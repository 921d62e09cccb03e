// A command's way into the cluster: an agent's socket, or the API server with a kubeconfig. Calls throw
// std::runtime_error if they are refused or nobody answers.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <stop_token>

#include "api/calls.hpp"
#include "api/inherited.hpp"
#include "net/tls_stream.hpp"
#include "text/words.hpp"

namespace giveway::cli {

// Empty members are taken from the environment and the kubeconfig, as kubectl takes them.
struct Access {
  std::string kubeconfig;
  std::string context;
  std::string space;
  bool needsKubeconfig = false;  // for what only an administrator may do
};

struct JobList {
  std::vector<api::Job> jobs;  // oldest first
  bool everyones = false;      // from all namespaces
  std::string version;         // from which the API server can tell what changes, if it gave the whole list
};

struct Answer {
  int status = 0;  // one of api::status, or 0 if none came
  api::View view;
  std::string error;

  bool ok() const { return status == api::status::kDone; }
  bool isOutage() const { return status == 0 || status >= 500; }
};

class Outage : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class NoHistory : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Whose records a call is after, so that a command with a kubeconfig proves no more than it must.
enum class Reach { Own, Anyones };

struct Examination {
  std::vector<api::Finding> findings;
  Words passedOver;
  std::optional<Duration> clockAhead;  // the API server's, of this machine's
};

class Gateway {
 public:
  using JobTest = std::function<bool(const api::Job&)>;
  using OnChange = std::function<void(const api::Job&, bool deleted)>;
  using OnPage = std::function<void(std::vector<api::Job>)>;

  virtual ~Gateway() = default;

  virtual std::string ownSpace() = 0;
  virtual Words ownNames() = 0;  // that stand for the caller in options such as --user
  virtual std::vector<api::User> users(bool onlyCaller) = 0;  // the caller first
  virtual api::View objects(const std::string& plural) = 0;
  virtual bool hasPool(const std::string& name) = 0;
  virtual JobList jobs(const api::ListJobs& query) = 0;
  // Oldest first, and with fresh outlooks.
  virtual void jobsInPages(const api::ListJobs& query, const OnPage& onPage) = 0;
  // Of those that wait, if they came from the API server.
  virtual void freshenOutlooks(std::span<api::Job> jobs) = 0;
  virtual std::optional<api::Loads> loads() = 0;  // nothing if they must be added up from jobs

  // Nothing if the name is taken.
  virtual std::optional<api::Job> create(api::Job job, const api::Variables& inherited,
                                         const std::stop_token& stop) = 0;
  virtual void remove(const api::Job& job) = 0;
  virtual void change(const api::Job& job, const api::JobChange& change) = 0;
  virtual void patchSpec(const api::Node& node,
                         const std::string& patch) = 0;  // in JSON

  // The job as it is after a change, or after about `patience`; it may wait on until `isReached` holds. An
  // outage counts as no change. Nothing if the job has been deleted.
  virtual std::optional<api::Job> awaitChange(const api::Job& job, const JobTest& isReached,
                                              std::chrono::seconds patience, const std::stop_token& stop) = 0;
  // Reports each change since `list` was made, without end. Returns at once if it cannot.
  virtual void watch(const JobList& list, const std::string& space, const OnChange& onChange) = 0;

  virtual Answer askOperator(const api::Call& call, const std::stop_token& stop) = 0;  // once; never throws
  virtual api::View askHistory(const api::Call& call, Reach reach) = 0;                // throws NoHistory
  virtual Answer askToEnter(const api::EnterJob& call) = 0;                            // never throws
  virtual net::TlsStream dial(const api::Entrance& entrance) = 0;  // leads to the job's supervisor
  // Both return what to tell the administrator.
  virtual Words backUp(const std::string& file) = 0;
  virtual Words restore(const std::string& file) = 0;
  virtual Examination examineApiServer(Bytes etcdQuota) = 0;

  Answer askWithin(Duration patience, const api::Call& call);
  // For as long as `ask` returns views. It runs on another thread, so that the next page comes meanwhile.
  static void forEachPage(api::ListJobs query, const std::function<api::View(const api::Call&)>& ask,
                          const OnPage& onPage);
  static std::vector<api::Job> allPages(const api::ListJobs& query,
                                        const std::function<api::View(const api::Call&)>& ask);
};

void sortByAge(std::vector<api::Job>& jobs);
Answer answerOf(int status, std::string_view body);

// By the socket if GIVEWAY_SOCKET is set, unless the command names or needs a kubeconfig. Inside a job,
// KUBECONFIG does not count as naming one: it is only inherited.
std::unique_ptr<Gateway> openGateway(const Access& access);
std::unique_ptr<Gateway> socketGateway(const std::string& path, const Access& access);
// `giveway` has this read a kubeconfig. The static giveway-client, which cannot, has its own.
std::unique_ptr<Gateway> gatewayWithoutVariable(const Access& access);

}  // namespace giveway::cli
