#include "cli/client/logs.hpp"

#include <fmt/core.h>

#include "api/base64.hpp"
#include "cli/client/entries.hpp"
#include "kube/pause.hpp"
#include "operator/scheduler/model/shape.hpp"
#include "text/words.hpp"

namespace giveway::cli {
namespace {

using namespace std::chrono_literals;

constexpr int kNoSuchLog = api::status::kNotFound;
constexpr int kNotStarted = api::status::kConflict;
constexpr Duration kPollInterval = 1s;
constexpr Duration kLogPatience = 10s;
constexpr std::size_t kLongestTail = 4 << 10;
constexpr std::size_t kLongestLine = 64 << 10;

// How far one file has been copied.
struct Cursor {
  LogStream stream;
  bool mayBeAbsent = false;
  std::size_t offset = 0;
  // The last bytes before the offset. They are fetched again, to notice when the file has been replaced.
  std::string tail;
};

int attemptOf(const api::Job& job, std::optional<int> index) {
  if (!index) return job.status.attempt;
  for (const Entry& task : taskEntriesOf(job, Waiting::Together)) {
    if (task.record != nullptr && task.indices == std::vector{*index}) return task.record->countedAttempt();
  }
  return 0;
}

// A command has a file on each of its nodes.
std::vector<Cursor> cursorsFor(const api::Job& job, const std::vector<LogStream>& streams) {
  const bool nodesAreKnown = !job.spec.array && !job.status.nodes.empty();
  const int nodes =
      nodesAreKnown ? static_cast<int>(job.status.nodes.size()) : scheduler::shapeOf(job.spec).mostNodes();
  std::vector<Cursor> cursors;
  for (const LogStream& stream : streams) {
    cursors.push_back({stream});
    for (int rank = 1; rank < nodes && !stream.rank && !job.spec.command.empty(); ++rank)
      cursors.emplace_back(Cursor{stream, true}).stream.rank = rank;
  }
  return cursors;
}

class LogSource {
 public:
  explicit LogSource(Cluster& cluster) : gateway_(cluster.gateway()) {}

  // Copies to the end of the file as it is now, or to its last whole line. Returns the reply that ended the
  // copying.
  Answer drain(const api::Job& job, Cursor& cursor, bool wholeLines, const std::stop_token& stop) {
    for (;;) {
      Answer reply = fetch(job, cursor.stream, cursor.offset - cursor.tail.size(), stop);
      if (!reply.ok()) return reply;
      const std::string bytes = api::fromBase64(reply.view.output);
      if (!bytes.starts_with(cursor.tail)) {
        if (cursor.stream.attempt > 0) return reply;
        Cursor former = std::exchange(cursor, {cursor.stream, cursor.mayBeAbsent});
        former.stream.attempt = attemptOf(job, cursor.stream.index) - 1;
        if (former.stream.attempt > 0)
          drain(job, former, false, stop);  // a requeue moved the old file aside; copy the rest of it
        continue;
      }
      std::string piece = bytes.substr(cursor.tail.size());
      if (wholeLines && piece.size() < kLongestLine) piece.resize(piece.rfind('\n') + 1);
      cursor.stream.write(piece);
      if (piece.empty()) return reply;
      cursor.offset += piece.size();
      cursor.tail += piece;
      cursor.tail.erase(0, cursor.tail.size() - std::min(cursor.tail.size(), kLongestTail));
    }
  }

 private:
  Answer fetch(const api::Job& job, const LogStream& stream, std::size_t offset,
               const std::stop_token& stop) {
    return gateway_.askOperator(api::ReadOutput{job.metadata.qualifiedName(), job.status.logToken,
                                                stream.index, stream.rank.value_or(0), stream.errors,
                                                static_cast<std::int64_t>(offset), stream.attempt},
                                stop);
  }

  Gateway& gateway_;
};

std::runtime_error failure(const api::Job& job, const Answer& reply) {
  return std::runtime_error(fmt::format("cannot read the output of job {}: {}", label(job), reply.error));
}

// Copies the rest of a file. Unlike following a job, it waits out an outage only for kLogPatience.
void drainOrThrow(LogSource& source, const api::Job& job, Cursor& cursor, const std::stop_token& stop) {
  const auto deadline = std::chrono::steady_clock::now() + kLogPatience;
  for (;;) {
    const Answer reply = source.drain(job, cursor, false, stop);
    if (reply.ok() || stop.stop_requested()) return;
    if (cursor.mayBeAbsent && reply.status == kNoSuchLog) {
      // An array's task may have run on fewer nodes than its spec allows, so a missing file is normal there.
      if (!job.spec.array) say("giveway: warning", failure(job, reply).what());
      return;
    }
    if (!reply.isOutage() || std::chrono::steady_clock::now() > deadline) throw failure(job, reply);
    kube::pause(kPollInterval, stop);
  }
}

void requireAccess(const api::Job& job) {
  if (isPrivate(job))
    throw InputError(fmt::format("job {} is another user's, and so is its output", label(job)));
}

void requireStarted(const api::Job& job) {
  if (job.status.startTime) return;
  const char* what = hasEnded(job) ? "ended without starting" : "has not started";
  throw InputError(fmt::format("job {} {}, so it has no output. {}", label(job), what, job.status.message));
}

bool isComplete(const api::Job& job, std::optional<int> index) {
  if (!index) return hasEnded(job);
  return std::ranges::any_of(taskEntriesOf(job, Waiting::OneByOne), [&](const Entry& task) {
    return api::isFinal(task.phase) && (!task.isTask() || task.indices.front() == *index);
  });
}

}  // namespace

void copyLog(Cluster& cluster, const api::Job& job, LogStream stream) {
  requireAccess(job);
  requireStarted(job);
  if (stream.attempt == attemptOf(job, stream.index))
    stream.attempt = 0;  // the latest has the file's own name
  LogSource source(cluster);
  for (Cursor& cursor : cursorsFor(job, {stream})) drainOrThrow(source, job, cursor, {});
}

api::Job followLogs(Cluster& cluster, api::Job job, const std::vector<LogStream>& streams,
                    const std::stop_token& stop) {
  requireAccess(job);
  LogSource source(cluster);
  const auto hasBegun = [](const api::Job& seen) { return seen.status.startTime || hasEnded(seen); };
  job = cluster.await(job, hasBegun, {}, stop);
  if (stop.stop_requested()) return job;
  requireStarted(job);

  const auto isOver = [&](const api::Job& seen) { return isComplete(seen, streams.front().index); };
  std::vector<Cursor> cursors;
  const auto addCursorsForNewNodes = [&] {
    const std::vector<Cursor> wanted = cursorsFor(job, streams);
    if (wanted.size() > cursors.size())
      cursors.insert(cursors.end(), wanted.begin() + std::ssize(cursors), wanted.end());
  };
  for (addCursorsForNewNodes(); !isOver(job) && !stop.stop_requested(); addCursorsForNewNodes()) {
    for (Cursor& cursor : cursors) {
      const Answer reply = source.drain(job, cursor, cursors.size() > streams.size(), stop);
      // The start is recorded before the node has made the file.
      const bool isEarly = reply.status == kNotStarted || reply.status == kNoSuchLog;
      if (!reply.ok() && !isEarly && !reply.isOutage()) throw failure(job, reply);
    }
    job = cluster.await(job, isOver, kPollInterval, stop);
  }
  if (job.status.reason == "LaunchFailed") return job;  // there may be no file; the status says why
  for (Cursor& cursor : cursors) drainOrThrow(source, job, cursor, stop);
  return job;
}

}  // namespace giveway::cli
