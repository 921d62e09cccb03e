// What commands ask of the operator, through an agent's socket or at the operator's port, and its answers.
#pragma once

#include <variant>

#include "api/change.hpp"
#include "api/cluster.hpp"
#include "api/loads.hpp"
#include "api/memory.hpp"
#include "api/records.hpp"
#include "api/shares.hpp"

namespace giveway::api {

struct UnknownCall {
  static constexpr const char* kType = "Unknown";
};

// Fills View::users.
struct ListUsers {
  static constexpr const char* kType = "ListUsers";
  bool onlyCaller = false;
};

// Fills the list of that name.
struct ListObjects {
  static constexpr const char* kType = "ListObjects";
  std::string plural;
};

// Fills View::jobs, in the order of their ids. Each member that is given narrows the list.
struct ListJobs {
  static constexpr const char* kType = "ListJobs";
  std::string space;
  std::string name;         // in that namespace; it also fills View::version
  std::optional<JobId> id;  // its own, or that of one of its tasks
  bool unfinished = false;
  bool whole = false;     // the caller's own jobs with their scripts, arguments and variables
  bool outlined = false;  // even the caller's own only with what others see, and their messages
  JobId from{};           // View::next of the page before
};

// Fills View::loads.
struct ListLoads {
  static constexpr const char* kType = "ListLoads";
};

// Fills View::tree: each account is followed by its members and its children, in the order of the queue.
struct ListShares {
  static constexpr const char* kType = "ListShares";
};

// Fills View::precedences, for the waiting jobs of one namespace or of all.
struct ListPrecedences {
  static constexpr const char* kType = "ListPrecedences";
  std::string space;
  JobId from{};
};

// Answers, with nothing, once the job is other than it was seen, or after `patience` or kLongestAwait.
struct AwaitJob {
  static constexpr const char* kType = "AwaitJob";
  std::string space;
  std::string name;
  std::string seen;  // View::version
  Duration patience{};
};

inline constexpr Duration kLongestAwait = std::chrono::seconds{20};

// It tells the submitter's own job from another of the same name, so that a submission can be repeated.
inline constexpr const char* kSubmissionAnnotation = "giveway.dev/submission";
inline constexpr const char* kScriptAnnotation = "giveway.dev/script";      // where it was read from
inline constexpr const char* kEstimateAnnotation = "giveway.dev/estimate";  // it leaves no record
// The operator passes over a job that has this until it has a status. On the Lease it tells of a restore.
inline constexpr const char* kRestoredAnnotation = "giveway.dev/restored";

// Fills View::jobs with the job, once it is stored.
struct SubmitJob {
  static constexpr const char* kType = "SubmitJob";
  Job job;
  std::string variables;  // packed, in base64, for the operator to seal
};

struct ChangeJob {
  static constexpr const char* kType = "ChangeJob";
  std::string uid;
  JobChange change;
};

struct RemoveJob {
  static constexpr const char* kType = "RemoveJob";
  std::string uid;
};

// Fills View::output.
struct ReadOutput {
  static constexpr const char* kType = "ReadOutput";
  std::string job;    // namespace/name
  std::string token;  // its status.logToken
  std::optional<int> index;
  int rank = 0;
  bool errors = false;
  std::int64_t offset = 0;
  int attempt = 0;
};

// Fills View::memory, for one job or with none named for all.
struct ReadMemory {
  static constexpr const char* kType = "ReadMemory";
  std::string job;
  std::string token;
};

// Fills View::entrance, for the job's owner or whoever has its key. The status is Conflict if it does not
// run.
struct EnterJob {
  static constexpr const char* kType = "EnterJob";
  std::string job;  // namespace/name
  std::string uid;
  std::optional<int> index;
  std::string key;  // see Interactive::keyDigest
};

// With a kubeconfig only the ticket counts, and it is shown at the operator's port.
struct Entrance {
  std::string ticket;
  std::string node;
  std::string nodeUid;
  std::string address;
  int port = 0;
  std::string authority;  // PEM
};

// Fills View::findings, version and clock.
struct Examine {
  static constexpr const char* kType = "Examine";
};

// Fills View::attempts from the history. With an id, in the order of tasks; else the latest ends come first.
struct ListRecords {
  static constexpr const char* kType = "ListRecords";
  std::optional<JobId> id;  // a job's, or a task's
  std::optional<int> index;
  std::string space;
  Time from;                  // not ended before this
  std::optional<Time> until;  // submitted by then
  bool steps = false;
  std::string after;  // View::more of the page before
};

// Fills View::jobs from the history, as they were at their ends, and the latest first.
struct ListEnded {
  static constexpr const char* kType = "ListEnded";
  std::string space;
  std::optional<JobId> id;
  std::string name;  // its object's, or as it was typed
  Time from;
  std::string after;
};

// Fills View::sums by account, user, pool and tier, View::series by slice and tier, and View::corrections.
struct SumUse {
  static constexpr const char* kType = "SumUse";
  std::vector<Time> cuts;  // the period's beginning, the beginnings of its further slices, and its end
};

inline constexpr std::size_t kMostSlices = 100;

// For an administrator: fills View::rows with a page of the whole history, and takes such rows in again.
struct ExportHistory {
  static constexpr const char* kType = "ExportHistory";
  std::string after;
};

struct ImportHistory {
  static constexpr const char* kType = "ImportHistory";
  std::vector<std::string> rows;
};

using Call = std::variant<UnknownCall, ListUsers, ListObjects, ListJobs, ListLoads, AwaitJob, SubmitJob,
                          ChangeJob, RemoveJob, ReadOutput, ReadMemory, Examine, ListRecords, ListEnded,
                          SumUse, ExportHistory, ImportHistory, ListShares, ListPrecedences, EnterJob>;

// Raise this when a call or a view changes its meaning.
inline constexpr int kCallsVersion = 1;

std::uint32_t layoutOfViews();

struct Question {
  Call call;
  std::string jobUid;  // of the job in which the command runs, since one uid may serve several namespaces
  std::string space;   // at the port: the namespace of the caller, who has not proved that
  int version = kCallsVersion;
  // It proves that for an hour, and comes from a JobRequest in that namespace. An administrator's is derived
  // from the sealing key.
  std::string pass;
  std::uint32_t layout = layoutOfViews();  // an operator that has the same may answer with a packed View
};

struct User {
  std::string name;  // the login, or else the namespace
  std::string space;
  std::vector<std::string> accounts;  // the default comes first
  std::string advice;                 // for someone who has none
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
};

struct Finding {
  std::string subject;
  std::string problem;
  std::string remedy;
};

struct View {
  std::vector<User> users;
  std::vector<Node> nodes;
  std::vector<Tier> tiers;
  std::vector<Account> accounts;
  std::vector<Reservation> reservations;
  std::vector<Pool> pools;
  std::vector<License> licenses;
  std::vector<TreeRow> tree;
  std::vector<Precedence> precedences;
  std::vector<Job> jobs;
  std::optional<JobId> next;  // there may be more jobs, from this id on
  Loads loads;
  std::string output;  // base64
  MemoryByNode memory;
  std::vector<Finding> findings;
  std::string version;
  std::optional<Time> clock;
  std::vector<Attempt> attempts;
  std::vector<Sum> sums;
  std::vector<Sum> series;
  std::vector<AccountCorrection> corrections;
  std::vector<std::string> rows;
  std::string more;    // where the next page from the history begins, if there is one
  std::string notice;  // why the latest records may be missing
  std::optional<Entrance> entrance;
  std::string cluster;                   // its name, with users and with whatever comes from the history
  bool sendsMail = false;                // with users
  std::optional<Duration> keepFinished;  // likewise
};

// The user and the namespace of other people's jobs, where the site hides them.
inline constexpr const char* kHidden = "(hidden)";

// As in HTTP. Whatever is not Done comes with a sentence in place of a View.
namespace status {
inline constexpr int kDone = 200;
inline constexpr int kInvalid = 400;
inline constexpr int kForbidden = 403;
inline constexpr int kNotFound = 404;
inline constexpr int kConflict = 409;
inline constexpr int kTooMany = 429;
inline constexpr int kAway = 503;       // nothing was done; ask again
inline constexpr int kInDoubt = 504;    // it may have been done; ask again
inline constexpr int kNoHistory = 424;  // its database does not answer
}  // namespace status

// At the port, a question is this header in base64. The token is in the ConfigMap kube-public/giveway, so
// that only those who can log in to Kubernetes see the queue.
inline constexpr const char* kQuestionHeader = "giveway-question";
inline constexpr const char* kViewTokenHeader = "giveway-view-token";
inline constexpr const char* kViewTokenKey = "viewToken";
inline constexpr const char* kTicketHeader = "giveway-ticket";
inline constexpr const char* kTunnelPath = "/tunnel";
inline constexpr const char* kNamespaceKey = "namespace";            // the operator's
inline constexpr const char* kAdministratorsPass = "administrator";  // what it is derived for

// At the socket, a connection carries one framed question and one framed answer. The question follows one
// of these letters, and the answer follows the three digits of its status.
inline constexpr char kPromptQuestion = 'P';
inline constexpr char kAwaitingQuestion = 'A';
inline constexpr std::size_t kLargestQuestion = 2 << 20;
inline constexpr const char* kSocketVariable = "GIVEWAY_SOCKET";
inline constexpr const char* kSocketName = "socket";  // beside the commands that the agent provides

// Reading throws InputError.
std::string encode(const Question& question);
Question decodeQuestion(const std::string& text);
std::string encode(const View& view);
std::string pack(const View& view);
inline bool isPacked(std::string_view text) { return text.starts_with('\0'); }  // JSON never holds a NUL
View decodeView(std::string_view text);                                         // in either form

}  // namespace giveway::api
