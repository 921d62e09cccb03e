// What operator and agent say to each other. Each message states the whole of what its sender knows or wants,
// so any may be lost or repeated. A reader passes over fields and message types that it does not know.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "api/cluster.hpp"
#include "api/job.hpp"
#include "api/loads.hpp"
#include "api/memory.hpp"
#include "api/names.hpp"
#include "api/records.hpp"

namespace giveway::api {

// Raise this when an agent that ignored a new field would run a job wrongly. While a node's agent has another
// number than the operator, no job starts there, and those that run go on.
inline constexpr int kProtocol = 5;

inline constexpr std::size_t kMaxMessageBytes = 16 << 20;
inline constexpr std::size_t kMaxJoinBytes = 64 << 10;
// The subject of the operator's certificate. A node's has its name, and its UID as the unit.
inline constexpr const char* kOperatorName = "giveway-operator";
inline constexpr const char* kOperatorUnit = "operator";
inline constexpr const char* kMarkAnnotation = "giveway.dev/mark";  // of the Lease, which has that name too

struct RunKey {
  std::string jobUid;
  int ordinal = 0;
  int attempt = 0;

  int restores = 0;
  auto operator<=>(const RunKey&) const = default;
  std::string text() const {
    const std::string first = jobUid + "." + std::to_string(ordinal) + "." + std::to_string(attempt);
    return restores == 0 ? first : first + "." + std::to_string(restores);
  }
};

struct ArrayPlace {
  JobId arrayJobId{};
  int index = 0;
  int count = 0;
  int min = 0;
  int max = 0;
  int step = 1;
};

// All that a node needs for its part of a run. It never changes.
struct RunSpec {
  Metadata job;  // name and namespace
  JobId jobId{};
  JobSpec spec;
  Owner owner;
  std::vector<Part> parts;
  int rank = 0;  // this node's position in `parts`
  std::string pool;
  std::optional<ArrayPlace> array;
  Duration gracePeriod{};
  Duration overtime{};
  OnTimeLimit onTimeLimit = OnTimeLimit::Fail;
  double usageFactor = 1;
  bool mayRequeue = false;      // so it must freeze when the lease runs out
  std::string inheritedEnv;     // spec.sealedEnv, opened; base64
  std::optional<Dump> restore;  // it goes on from this, and starts no program
  // Its open Attempt. The agent hands it back with the result, which it keeps until the history has that.
  std::string record;
  std::int64_t mark = 0;  // when it was made: no Witness::mark was higher then
  int failedLaunches = 0;
  bool awaitsPeers = false;  // some node has a prolog, so nothing runs until every part has passed its own
  std::string tier;
  std::string cluster;       // its name
  std::string registryAuth;  // spec.imagePullSecrets, as one file in Docker's format

  const Part& part() const { return parts.at(static_cast<std::size_t>(rank)); }
};

enum class Want { Running, Frozen, Stopped };
constexpr auto spellings(Want /*unused*/) { return spelled("Running", "Frozen", "Stopped"); }

// Where one part of a run listens, so that the others can start steps on its node.
struct Peer {
  std::string nodeUid;
  std::string address;
  int port = 0;  // 0 until the part has started
  bool operator==(const Peer&) const = default;
};

// What the operator has decided for a run that it stops.
struct Fate {
  Phase next = Phase::Pending;
  std::string reason;
  std::string message;
  std::string record;  // if it goes on from a dump: its open Attempt, which names that

  bool operator==(const Fate&) const = default;
};

struct Order {
  Want want = Want::Running;
  Duration timeLimit{};
  bool warn = false;  // a stop begins with spec.signal, if the job has one
  std::string note;   // why it is stopped or frozen, for its output or its terminal
  std::vector<Peer> peers;
  std::string imageDigest;    // once it is on record; a run whose image has a tag waits for it
  int serial = 0;             // TaskRecord::serial
  std::optional<Bytes> keep;  // Part::keep
  bool dump = false;          // while frozen, to a folder that is named as the run is
  std::optional<Fate> fate;
  // It is frozen for that run. If that ends by itself, the agent thaws it in the room that this frees,
  // unasked.
  std::optional<RunKey> thawsAfter;

  bool operator==(const Order&) const = default;
};

enum class RunPhase { Running, Frozen, Stopping, Ended };
constexpr auto spellings(RunPhase /*unused*/) { return spelled("Running", "Frozen", "Stopping", "Ended"); }

enum class Ending {
  Exited,
  Signaled,
  Stopped,
  TimeLimit,
  OutOfMemory,
  LaunchFailed,
  Lost,
  DumpLost,
  Abandoned
};
constexpr auto spellings(Ending /*unused*/) {
  return spelled("Exited", "Signaled", "Stopped", "TimeLimit", "OutOfMemory", "LaunchFailed", "Lost",
                 "DumpLost", "Abandoned");
}

struct Outcome {
  Ending ending = Ending::Exited;
  std::optional<int> exitCode;  // 128 and the signal's number, for a signal
  std::string message;
  bool nodeAtFault = false;  // a launch failed for a cause that is none of the job's
  bool nothingRan = false;   // on any of the run's nodes
  std::string epilogFailure;
  bool operator==(const Outcome&) const = default;
};

struct RunState {
  RunPhase phase = RunPhase::Running;
  Duration limitReached{};  // the time limit that froze or stopped it, if one did
  bool unleased = false;    // frozen because the lease ran out
  Duration ranFor{};        // when this was written
  std::optional<Outcome> outcome;
  double cpuSeconds = 0;
  Bytes peakMemory;
  int stepPort = 0;
  std::string imageDigest;          // what the image's tag stands for, if this run had to look it up
  std::optional<MemoryUse> memory;  // none without a memory cgroup, or from a supervisor that is too old
  int answers = 0;                  // the serial of the order that `memory` and the next two answer
  std::optional<Bytes> dumped;      // its dump is whole on disk, and has this size
  std::string dumpFailure;
  bool restoring = false;      // none of its dump's processes has gone on, so that dump is still good
  std::int64_t stepBytes = 0;  // how much of its file of steps is written
  bool operator==(const RunState&) const = default;
};

// From an agent with no certificate yet.
struct Join {
  static constexpr const char* kType = "Join";
  std::string token;
  std::string node;
  std::string publicKey;
  std::string pool;
  Labels labels;
};

// Answers a Join, and later renews the certificate.
struct Certified {
  static constexpr const char* kType = "Certified";
  std::string certificate;
};

struct Refused {
  static constexpr const char* kType = "Refused";
  std::string reason;
  bool revoked = false;    // the certificate's ComputeNode is gone: join again
  bool keepsRuns = false;  // nobody deleted it: a restore has forgotten it
};

struct Hello {
  static constexpr const char* kType = "Hello";
  std::string version;
  Resources capacity;
  std::string address;
  std::string gpuType;
  int protocol = 1;
  std::vector<std::string> abilities;
  std::optional<DumpStore> checkpoints;
  std::vector<std::string> unenforced;  // what it cannot hold jobs to, such as "memory"
  Witness witness;
  int threadsPerCore = 1;
  std::optional<Build> build;
};

struct ReportedRun {
  RunKey key;
  RunState state;
  std::string job;  // namespace/name
  Resources resources;
  Duration gracePeriod{};
  Duration endedAgo{};

  // Only for a run that the operator may know nothing of.
  std::string record;
  std::string installation;
  std::int64_t mark = 0;
  std::optional<Fate> fate;
};

// Those that are new on this connection.
struct ReportedSteps {
  static constexpr const char* kType = "ReportedSteps";
  RunKey key;
  std::vector<Step> steps;
};

struct Usage {
  double cpuSeconds = 0;  // ever, on this node, weighted by usageFactor
  double perSecond = 0;
  double gpuSeconds = 0;
  double gpusPerSecond = 0;
};

struct Report {
  static constexpr const char* kType = "Report";
  std::vector<ReportedRun> runs;
  std::map<std::string, Usage> usage;  // by account UID
  std::string problem;                 // a sentence on why the node should get no new work
  std::vector<std::string> dumps;      // of this installation, in the node's store
  std::optional<Time> endTime;
  bool isLeaving = false;  // now, whatever the clocks say
};

struct AssignedRun {
  RunKey key;
  Order order;
  std::optional<RunSpec> spec;  // once on each connection, for a run that the agent has not reported
};

// A run that is not listed is stopped. Once it has ended it is reported once more, and forgotten when stored.
struct Assignment {
  static constexpr const char* kType = "Assignment";
  std::string installation;
  std::vector<AssignedRun> runs;
  std::int64_t term = 0;  // a later leader has a higher one
  int protocol = 1;
  std::vector<std::string> needlessDumps;  // of those reported
  std::vector<RunKey> stored;              // results that the history has taken since the last assignment
  std::int64_t mark = 0;
  std::int64_t idLimit = 0;
  bool mayLeave = false;  // it has said that it is leaving, and no run is on its way to it
};

struct Ping {
  static constexpr const char* kType = "Ping";
  Duration sentAt{};  // since the agent's machine booted
  std::optional<Time> clock;
  std::optional<Vitals> vitals;
};

struct Pong {
  static constexpr const char* kType = "Pong";
  Duration sentAt{};
  Duration lease{};
  bool withheld = false;  // the operator is there, but in no position to renew the lease
  std::int64_t mark = 0;
};

// It is sent once, so a broken connection may lose it.
struct SendSignal {
  static constexpr const char* kType = "SendSignal";
  RunKey key;
  std::string name;
  SignalTarget target = SignalTarget::All;
  std::optional<int> step;  // only the tasks of this one, by the number that sacct shows
};

// Asks for a piece of a run's output file. The run may have ended long ago.
struct ReadLog {
  static constexpr const char* kType = "ReadLog";
  std::int64_t request = 0;
  RunSpec spec;
  bool errors = false;  // the file of spec.error
  std::int64_t offset = 0;
  int attempt = 0;  // an earlier one, whose file was set aside
};

struct LogPiece {
  static constexpr const char* kType = "LogPiece";
  std::int64_t request = 0;
  std::string base64;
  std::string failure;  // why the file cannot be read
};

// Asks the supervisor on a run's first node to let one client in.
struct Invite {
  static constexpr const char* kType = "Invite";
  std::int64_t request = 0;
  RunKey key;
  bool viaOperator = false;
  std::string operatorAddress;  // the agent adds it
};

struct Invited {
  static constexpr const char* kType = "Invited";
  std::int64_t request = 0;
  std::string ticket;  // good once, and for kLifeOfTicket
  int port = 0;
  std::string failure;
  bool isFinal = false;  // asking again will not help
};

inline constexpr Duration kLifeOfTicket = std::chrono::seconds{30};

// The first message on a connection that a supervisor makes for a client, and the operator's reply. The
// operator passes all later ones on unread.
struct Tunnel {
  static constexpr const char* kType = "Tunnel";
  std::string ticket;
  std::string space;  // of the job
};

// What a command has asked at the agent's socket. Only the operator reads the question.
struct RelayedCall {
  static constexpr const char* kType = "RelayedCall";
  std::int64_t request = 0;
  Person caller;  // the kernel gave the uid; no login if the node knows none
  std::string question;
};

struct RelayedAnswer {
  static constexpr const char* kType = "RelayedAnswer";
  std::int64_t request = 0;
  int status = 0;
  std::string body;
};

// Asks a login node's user database.
struct LookUp {
  static constexpr const char* kType = "LookUp";
  std::int64_t request = 0;
  std::vector<std::string> logins;
  std::vector<std::string> groups;
};

// A name that the database failed to answer for is in no list.
struct LookedUp {
  static constexpr const char* kType = "LookedUp";
  std::int64_t request = 0;
  std::vector<Person> people;
  std::vector<std::string> unknownLogins;
  std::vector<std::string> unknownGroups;
};

// How often an agent pings, and how long either side waits before it takes a quiet connection for dead.
constexpr Duration pingIntervalFor(Duration lease) {
  return std::min<Duration>(lease / 5, std::chrono::seconds{8});
}
constexpr Duration patienceFor(Duration lease) { return std::min<Duration>(lease, std::chrono::seconds{20}); }

struct Unknown {
  static constexpr const char* kType = "Unknown";
};

using Message = std::variant<Unknown, Join, Certified, Refused, Hello, Report, Assignment, Ping, Pong,
                             ReadLog, LogPiece, RelayedCall, RelayedAnswer, LookUp, LookedUp, SendSignal,
                             ReportedSteps, Invite, Invited, Tunnel>;

std::string encode(const Message& message);
Message decode(const std::string& text);  // throws InputError

}  // namespace giveway::api
