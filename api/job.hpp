// PreemptibleJob. crds/ describes each field for users.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <tuple>
#include "api/metadata.hpp"
#include "api/resources.hpp"
#include "api/units.hpp"

namespace giveway::api {

// Of a site's own resources, and of licences.
inline constexpr std::int64_t kMostOfExtra = 1'000'000'000'000;
inline bool isCountedName(const std::string& name) {
  return !name.empty() && name.size() <= 253 &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == name.npos;
}

struct NodeResources {
  std::optional<int> cpus;
  std::optional<Bytes> memory;
  int gpus = 0;
  std::string gpuType;
  NamedAmounts extra;
  bool operator==(const NodeResources&) const = default;
};

struct Tasks {
  int count = 1;
  int cpus = 1;
  std::optional<Bytes> memory;
  std::optional<int> maxPerNode;
  bool operator==(const Tasks&) const = default;
};

// One key of a Secret or a ConfigMap in the job's namespace.
struct KeyRef {
  std::string name;
  std::string key;
  bool optional = false;
  bool operator==(const KeyRef&) const = default;
};

struct ValueSource {
  std::optional<KeyRef> secret;
  std::optional<KeyRef> configMap;
  bool operator==(const ValueSource&) const = default;
};

struct EnvVar {
  std::string name;
  std::string value;
  std::optional<ValueSource> valueFrom;  // a node gets the value in its place
  bool operator==(const EnvVar&) const = default;
};

struct SecretRef {
  std::string name;
  bool operator==(const SecretRef&) const = default;
};

struct Mount {
  std::string hostPath;
  std::string mountPath;  // default: the same
  bool readOnly = false;
  bool operator==(const Mount&) const = default;
  const std::string& place() const { return mountPath.empty() ? hostPath : mountPath; }
};

// A time limit that a command has set. It stands beside spec.timeLimit, which stays the manifest's to apply.
struct ChangedLimit {
  Duration to{};
  std::optional<Duration> from;  // it holds only while spec.timeLimit is this
  bool operator==(const ChangedLimit&) const = default;
};

// A soft limit in the kernel's units: digits, or "unlimited".
struct Ulimit {
  std::string text;
  bool operator==(const Ulimit&) const = default;
};

// Main is the script's or the command's own process, Steps what srun started, and All every process.
enum class SignalTarget { All, Main, Steps };

struct WarningSignal {
  std::string name;
  Duration before = std::chrono::seconds{60};
  SignalTarget target = SignalTarget::All;
  bool operator==(const WarningSignal&) const = default;
};

struct ArraySpec {
  std::string indices;
  std::optional<int> maxParallel;
  std::string cancelled;                                // indices
  std::string held;                                     // likewise
  std::string suspended;                                // likewise
  std::map<std::string, Duration> timeLimits;           // by index
  std::map<std::string, std::int64_t> restartRequests;  // likewise; each new number is a request
  bool operator==(const ArraySpec&) const = default;
};

enum class DependencyCondition { Succeeded, Failed, Finished, Started, Corresponding };

struct Dependency {
  std::string job;  // by name; give this or jobId
  std::optional<JobId> jobId;
  DependencyCondition condition = DependencyCondition::Succeeded;
  std::optional<int> index;       // only this task of that array
  std::optional<Duration> delay;  // with Started: this long after that
  bool operator==(const Dependency&) const = default;
};

// A job with no program of its own, in which a client starts steps.
struct Interactive {
  std::string keyDigest;  // SHA-256 of a secret that lets its holder in
  Duration abandonAfter = std::chrono::minutes{5};
  bool operator==(const Interactive&) const = default;
};

struct Switches {
  int count = 1;
  Duration wait = std::chrono::minutes{5};
  bool operator==(const Switches&) const = default;
};

// How a node is built. A job may ask for at least so much of each.
struct Build {
  int sockets = 0;
  int coresPerSocket = 0;
  Bytes tmpDisk;  // the size of the file system of a job's /tmp, which all its jobs share
  bool operator==(const Build&) const = default;
  auto key() const { return std::tuple(sockets, coresPerSocket, tmpDisk.count); }
  auto operator<=>(const Build& other) const { return key() <=> other.key(); }
  bool covers(const Build& least) const {
    return sockets >= least.sockets && coresPerSocket >= least.coresPerSocket && tmpDisk >= least.tmpDisk;
  }
};

// Further nodes of a job, with a size or a kind of their own. The members are as in JobSpec.
struct Component {
  int hetGroup = 0;  // a bare srun uses group 0, which has the job's own nodes
  int nodes = 1;
  std::optional<int> tasksPerNode;
  NodeResources resources;
  bool exclusive = false;
  std::vector<Labels> nodeSelectors;
  std::vector<std::string> pools;
  bool operator==(const Component&) const = default;
};

enum class MailEvent {
  Begin,
  End,
  Fail,
  Requeue,
  Preempt,
  Budget,
  InvalidDepend,
  TimeLimit,
  TimeLimit90,
  TimeLimit80,
  TimeLimit50,
  ArrayTasks
};

struct Mail {
  std::vector<std::string> to;  // default: the user's login
  std::vector<MailEvent> events;
  bool operator==(const Mail&) const = default;
};

// A login, or LOCAL@DOMAIN in the plain form that can stand in a header and on a command line as it is.
bool isMailAddress(const std::string& text);

enum class OpenMode { Append, Truncate };

struct JobSpec {
  std::string displayName;
  std::string tier;
  std::string account;
  std::optional<int> nodes;
  std::optional<int> maxNodes;
  std::optional<int> tasksPerNode;
  NodeResources resources;
  std::optional<Tasks> tasks;
  std::vector<std::string> command;
  std::string script;
  std::vector<std::string> args;  // for the script
  std::string image;
  std::vector<EnvVar> env;
  std::string sealedEnv;  // base64; see api/inherited.hpp
  std::string umask;      // octal
  std::map<std::string, Ulimit> ulimits;
  std::string workingDir;
  std::string output;
  std::string error;
  OpenMode openMode = OpenMode::Truncate;
  std::optional<Time> notBefore;
  std::optional<Duration> timeLimit;
  std::optional<Duration> timeMin;
  std::optional<WarningSignal> signal;
  Labels nodeSelector;
  std::vector<std::string> nodeNames;
  std::vector<std::string> excludeNodes;
  std::vector<std::string> pools;
  std::string reservation;
  bool exclusive = false;
  std::optional<ArraySpec> array;
  std::vector<Dependency> dependsOn;
  bool singleton = false;
  bool opportunistic = false;
  std::optional<bool> requeue;
  bool checkpoint = false;
  std::int64_t restartRequest = 0;
  bool hold = false;
  bool suspend = false;
  bool cancel = false;
  std::string cancelledBy;
  std::optional<Duration> ttlAfterFinished;
  NamedAmounts licenses;
  std::optional<Interactive> interactive;
  std::optional<Switches> switches;
  int backoffLimit = 0;
  std::vector<Mount> mounts;
  std::vector<SecretRef> imagePullSecrets;
  std::optional<ChangedLimit> changedTimeLimit;
  std::string comment;
  int nice = 0;
  std::optional<Time> deadline;
  std::string input;
  bool loginEnv = false;
  bool exclusiveUser = false;
  bool anyDependency = false;
  std::vector<Labels> nodeSelectors;  // a node must have the labels of one
  bool sameSelector = false;          // and all its nodes those of the same one
  std::optional<Build> nodeMinimums;
  std::vector<Component> components;
  std::optional<Mail> mail;

  bool operator==(const JobSpec&) const = default;
  std::optional<Duration> askedTimeLimit() const {
    return changedTimeLimit && changedTimeLimit->from == timeLimit ? changedTimeLimit->to : timeLimit;
  }
};

// What the job asks of the nodes of one component, as a job of its own would.
JobSpec specOf(const JobSpec& job, const Component& component);

int leastNodesOf(const JobSpec& spec);  // with those of its components

std::string digestOf(const std::vector<Dependency>& dependencies);

// What decides where and when a job starts may change until it first does. These are those fields' names.
const std::vector<std::string>& fieldsOpenUntilStart();
void copyFieldsOpenUntilStart(const JobSpec& from, JobSpec& to);

enum class Phase { Pending, Running, Suspended, Stopping, Succeeded, Failed, Cancelled };

constexpr bool isFinal(Phase phase) {
  return phase == Phase::Succeeded || phase == Phase::Failed || phase == Phase::Cancelled;
}

// One node's share of a run.
struct Part {
  std::string node;
  Resources resources;
  int tasks = 1;
  // The memory that it is told to keep while it is frozen. Without it, what it uses. Less than that is an
  // order to swap out.
  std::optional<Bytes> keep;
  std::optional<Bytes> kept;  // for people: what it keeps, once its freeze is confirmed
  Bytes swapped;              // likewise
  int hetGroup = 0;           // as in Component
  bool operator==(const Part&) const = default;
};

// A task's processes, saved to disk.
struct Dump {
  std::string name;  // its folder in the store
  std::string store;
  std::string processor;
  std::string node;  // that made it
  Bytes size;
  Bytes memory;  // that its run was given
  Duration ranFor{};
  std::vector<std::string> failedOn;  // the node of each restore that failed, though the dump is whole
  bool operator==(const Dump&) const = default;
};

// The record of one task that is under way; a job that is no array has one task. Agents hear only of what
// stands here, and a new operator goes on from it.
struct TaskRecord {
  int ordinal = 0;  // its position in the array
  int attempt = 0;
  Phase phase = Phase::Pending;  // Pending (between attempts), Running, Suspended or Stopping
  Phase next = Phase::Pending;   // what a Stopping task becomes once its processes are gone
  std::string reason;
  std::string message;
  std::optional<int> exitCode;
  std::vector<Part> parts;
  Duration granted{};         // this attempt's time limit
  bool shortened = false;     // timeMin cut the limit to fit a gap
  Duration ranFor{};          // running time of this attempt before `since`
  std::optional<Time> since;  // when it entered its phase
  bool outOfTurn = false;     // opportunistic, and still open to preemption because it jumped the queue
  bool overstays = false;     // opportunistic, and in a gap shorter than its limit
  bool requeueable = false;   // it freezes when its node is cut off, so it may then be started elsewhere
  bool warned = false;        // the stop begins with spec.signal
  int serial = 0;             // of its latest order to be frozen, so that a measurement belongs to one order
  int restores = 0;           // how often this attempt has come back from a dump
  std::optional<Dump> dumping;      // it is frozen, and this is being written; the size is an estimate
  std::optional<Dump> dump;         // whole on disk, until a restore has let its processes go on
  std::string dumpFailure;          // why the last dump was not made
  std::optional<Time> parkedSince;  // frozen by its time limit, its budget or its user
  int failedLaunches = 0;           // earlier attempts that a node could not start, and that do not count
  int retries = 0;                  // of spec.backoffLimit, that it has been given
  std::optional<Time> retryAt;      // it does not start again before this

  bool operator==(const TaskRecord&) const = default;
  int countedAttempt() const { return attempt - failedLaunches; }

  bool goesOnFromDump() const { return dump && next == Phase::Pending; }  // of one that is stopping
  bool isWindingUp() const { return phase == Phase::Stopping && next == Phase::Succeeded; }
};

// Whose processes these are. Fixed when the job first starts, so that it outlives the Account and the tier.
struct Owner {
  std::string account;
  std::string accountUid;
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
  std::vector<std::uint32_t> groups;
  std::string home;
  // For a Unix user, whose ids and home each node takes from its own database. There the uid must have this
  // login, and be in this group if that is what makes it a member.
  std::string login;
  std::string memberGroup;
  bool operator==(const Owner&) const = default;
};

struct Claim {
  int ordinal = 0;
  std::vector<Part> parts;
  bool operator==(const Claim&) const = default;
};

// What a job's victims would do with their memory.
struct VictimsMemory {
  Bytes kept;
  Bytes swapped;
  Bytes dumped;
  bool operator==(const VictimsMemory&) const = default;
};

struct Forecast {
  std::optional<Time> startTime;
  std::vector<std::string> victims;  // namespace/name
  std::optional<double> priorityAfter;
  std::optional<bool> withinBudget;
  std::string nodes;  // for a held job, in Slurm's notation
  std::optional<VictimsMemory> victimsMemory;
  bool operator==(const Forecast&) const = default;
};

struct ArrayStatus {
  int pending = 0;
  int running = 0;
  int succeeded = 0;
  int failed = 0;
  std::string failedIndices;
  std::string doneBitmap;  // base64, one bit for each ordinal
  std::string failedBitmap;
  std::map<std::string, std::int64_t> observedRestartRequests;
  bool operator==(const ArrayStatus&) const = default;
};

struct JobStatus {
  std::optional<JobId> jobId;
  Phase phase = Phase::Pending;
  std::string reason;
  std::string message;
  std::string tier;
  std::vector<std::string> nodes;
  int attempt = 0;
  int preemptions = 0;
  std::string preemptedBy;
  std::optional<int> exitCode;
  std::optional<Time> startTime;
  std::optional<Time> completionTime;
  std::optional<Duration> timeLimit;  // as granted
  std::optional<double> cpuSeconds;
  std::optional<Bytes> peakMemory;
  std::optional<Resources> resources;                  // of the latest attempt, over all its nodes
  std::optional<double> runSeconds;                    // running time of the attempts that have ended
  std::optional<double> lostCpuSeconds;                // thrown away by preemptions
  std::optional<std::int64_t> observedRestartRequest;  // the spec.restartRequest that has been acted on
  std::string logToken;
  std::string imageDigest;  // what the tag in spec.image stood for when a node first looked
  std::optional<Forecast> forecast;
  std::optional<ArrayStatus> array;
  Summary summary;
  std::optional<Owner> owner;
  std::vector<TaskRecord> tasks;
  std::vector<Claim> claims;          // room that is being freed for it
  std::vector<int> metDependencies;   // positions in spec.dependsOn; the jobs themselves may be gone by now
  std::vector<int> lostDependencies;  // likewise, of those that can no longer be met
  std::string dependsOnDigest;        // of the list that those positions are in
  std::optional<Time> delayedUntil;   // by the delays of those that are met
  bool reserved = false;              // the scheduler has promised it a start time
  std::string user;                   // the Unix login, if the namespace has one
  std::string account;
  std::optional<Duration> firstTimeLimit;
  std::optional<Duration> extendableTo;  // by its user
  std::string extensionBound;            // why no further, in words
  int earlierAttempts = 0;  // `attempt` when it, or a task of it, was last brought back after its end
  int revivals = 0;
  std::optional<Time> revivalTime;  // of the last
  std::string firstUid;             // see Metadata::storedUid
  std::optional<Time> firstCreationTimestamp;
  int failedLaunches = 0;  // `attempt` leaves these out, though each has its number in records

  bool operator==(const JobStatus&) const = default;
  int lastAttemptOnRecord() const { return attempt + failedLaunches; }
  void count(int attemptOnRecord, int notCounted) {
    const int last = std::max(lastAttemptOnRecord(), attemptOnRecord);
    attempt = std::max(attempt, attemptOnRecord - notCounted);
    failedLaunches = last - attempt;
  }
};

struct Job {
  Metadata metadata;
  JobSpec spec;
  JobStatus status;

  const std::string& user() const { return status.user.empty() ? metadata.space : status.user; }
  const std::string& account() const {
    return status.account.empty() && status.owner ? status.owner->account : status.account;
  }
};

}  // namespace giveway::api
