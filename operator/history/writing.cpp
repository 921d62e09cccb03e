#include <nlohmann/json.hpp>

#include "api/hostlist.hpp"
#include "api/indices.hpp"
#include "api/json.hpp"
#include "log/log.hpp"
#include "operator/history/book.hpp"
#include "operator/history/merging.hpp"
#include "operator/history/schema.hpp"
#include "operator/scheduler/explain/attempts.hpp"

namespace giveway::history {
namespace {

using api::Attempt;
using api::Certainty;
using api::Phase;

constexpr const char* kOfTask = " WHERE job_uid = ? AND ordinal = ?";

State stateOf(const Attempt& record) {
  return !record.end ? kOpen : record.wasRequeued() ? kRequeued : kFinal;
}

std::vector<int> indicesIn(const std::string& list) {
  try {
    return list.empty() ? std::vector<int>() : api::parseIndices(list);
  } catch (const InputError&) {
    return {};  // it has failed for that, as one job
  }
}

std::vector<int> indicesOf(const api::Job& job) {
  return indicesIn(job.spec.array ? job.spec.array->indices : "");
}

// What a status says of a run that the history has missed.
void addRunOf(const api::JobStatus& status, Attempt& record) {
  record.start = status.startTime;
  record.resources = status.resources.value_or(record.resources);
  record.timeLimit = status.timeLimit.value_or(record.timeLimit);
  record.nodes = api::compressHostlist(status.nodes);
  record.nodeCount = std::max(record.nodeCount, static_cast<int>(status.nodes.size()));
  const Duration ranFor = status.attempt == 1 && status.runSeconds
                              ? Duration{std::llround(*status.runSeconds * 1000)}
                              : *record.end - *record.start;
  record.uses = {{0, "", record.resources.cpus, std::max(ranFor, Duration{}), status.cpuSeconds.value_or(0),
                  status.peakMemory.value_or(Bytes{})}};
}

class Scribe {
 public:
  Scribe(Sql& sql, std::int64_t mark)
      : sql_(sql), mark_(mark), longest_(std::stoll(factNamed(sql, "longest").value_or("0"))) {}

  void take(const Attempt& news) {
    std::vector<Attempt> ofTask = recordsOfTask(news);
    const auto same = std::ranges::find(ofTask, news.attempt, &Attempt::attempt);
    std::optional<Attempt> record = same != ofTask.end() ? std::optional(*same) : std::nullopt;
    const std::string before = record ? api::write(*record) : "";
    const bool hadNoRun = !record || !record->start;
    merge(record, news);
    for (Attempt& other : ofTask) {
      if (other.attempt > news.attempt) supersede(*record, other);
      if (other.attempt >= news.attempt) continue;
      if (record->start && supersede(other, *record)) store(other);
      record->eligible = std::max(record->eligible, other.end.value_or(Time{}));
    }
    if (api::write(*record) != before) store(*record);
    if (hadNoRun && news.index && !news.uses.empty()) lateJobs_.insert(news.jobUid);
  }

  void take(const TaskEnd& end) {
    Attempt news = end.attempt;
    const std::vector<Attempt> ofTask = recordsOfTask(news);
    const Attempt* last = ofTask.empty() ? nullptr : &ofTask.back();
    if (last != nullptr && !last->end && last->attempt == news.attempt) return take(news);
    if (news.wasRequeued() ||
        (last != nullptr && (last->attempt > news.attempt || !last->end || !last->start)))
      return;
    ++news.attempt;
    take(news);
  }

  void take(const JobEnd& end) {
    const api::Job& job = end.job;
    const std::string text = api::write(job);
    const std::optional<std::string> stored =
        sql_.single("SELECT record FROM jobs WHERE job_uid = ?", {job.metadata.uid});
    if (stored == text && !hasOpenRecord(job)) return;
    const std::vector<int> indices = indicesOf(job);
    const std::int64_t id = number(*job.status.jobId);
    sql_.run("DELETE FROM jobs WHERE job_uid = ?", {job.metadata.uid});
    sql_.run("INSERT INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
             {job.metadata.uid, id, id + std::max<std::int64_t>(std::ssize(indices), 1) - 1,
              job.metadata.space, job.metadata.name, job.spec.displayName,
              millisOf(job.status.completionTime.value_or(Time{})), mark_, text});
    indices.empty() ? settleJob(end) : settleArray(end, indices);
  }

  void take(const api::ReportedSteps& news) {
    for (const api::Step& step : news.steps) {
      sql_.run(
          "INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (job_uid, ordinal, attempt, "
          "restores, node_rank, step) "
          "DO UPDATE SET has_ended = excluded.has_ended, record = excluded.record WHERE steps.has_ended = 0",
          {news.key.jobUid, news.key.ordinal, news.key.attempt, news.key.restores, step.rank, step.number,
           step.end ? 1 : 0, api::write(step)});
    }
  }

  void take(const api::Account& account) {
    const api::Metadata& metadata = account.metadata;
    const auto stored = sql_.single("SELECT record FROM accounts WHERE account_uid = ?", {metadata.uid});
    if (stored &&
        api::read<api::Account>(api::parseJson(*stored)).status.usageTime > account.status.usageTime)
      return;
    sql_.run(
        "INSERT INTO accounts VALUES (?, ?) ON CONFLICT (account_uid) DO UPDATE SET record = excluded.record",
        {metadata.uid, api::write(account)});
    for (const api::AppliedCorrection& made : account.status.corrections) {
      sql_.run("INSERT INTO corrections VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
               {metadata.uid, made.name, metadata.name, millisOf(made.time), made.cpuSeconds, made.reason});
    }
  }

  // A node may tell of a task after its array was settled, with that task in a group.
  void finish() {
    for (const std::string& uid : std::exchange(lateJobs_, {})) {
      const auto text = sql_.single("SELECT record FROM jobs WHERE job_uid = ?", {uid});
      if (!text) continue;
      const JobEnd end{api::read<api::Job>(api::parseJson(*text)), Certainty::Guessed};
      settleArray(end, indicesOf(end.job));
    }
  }

 private:
  // A later attempt is of a requeue that a restore has forgotten, and runs on.
  bool hasOpenRecord(const api::Job& ended) {
    return sql_
        .single("SELECT attempt FROM attempts WHERE job_uid = ? AND attempt <= ? AND state = ? LIMIT 1",
                {ended.metadata.uid, ended.status.lastAttemptOnRecord(), std::int64_t{kOpen}})
        .has_value();
  }

  // The attempt before it, itself, and those after. Also any that is open, since one between may be missing.
  std::vector<Attempt> recordsOfTask(const Attempt& of) {
    std::vector<Attempt> records;
    sql_.forEach(std::string("SELECT record FROM attempts") + kOfTask +
                     " AND (attempt >= ? OR state = ?) ORDER BY attempt",
                 {of.jobUid, of.ordinal, std::max(of.attempt - 1, 1), std::int64_t{kOpen}}, 1,
                 [&](const Row& row) { records.push_back(api::read<Attempt>(api::parseJson(row[0]))); });
    return records;
  }

  // That a later attempt has started shows how an open one has ended.
  static bool supersede(Attempt& earlier, const Attempt& later) {
    if (earlier.end || !later.start) return false;
    std::optional<Attempt> record = earlier;
    Attempt news{.end = later.start, .phase = Phase::Pending, .certainty = Certainty::Guessed};
    news.uses = guessedUsesOf(earlier, *later.start);
    merge(record, news);
    earlier = *record;
    return true;
  }

  void store(const Attempt& record) {
    const Time end = record.end.value_or(kNever);
    const Time start = record.start.value_or(kNever);
    const Time known = record.end.value_or(Time{});
    const Values key{record.jobUid, record.ordinal, record.attempt};
    sql_.run(std::string("DELETE FROM attempts") + kOfTask + " AND attempt = ?", key);
    sql_.run(
        "INSERT INTO attempts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        {record.jobUid,
         record.ordinal,
         record.attempt,
         number(record.jobId),
         number(record.taskId()),
         record.group.empty() ? std::int64_t{record.index.value_or(kNoIndex)} : kGroupIndex,
         std::int64_t{stateOf(record)},
         record.space,
         record.user,
         record.owner.account,
         record.tier,
         record.pool,
         millisOf(record.submitted),
         millisOf(start),
         millisOf(end),
         record.start ? std::max(start - record.eligible, Duration{}).count() : 0,
         record.heldCpuSeconds(known),
         static_cast<double>(record.resources.gpus) * seconds(record.elapsed(known)),
         record.usageFactor,
         record.wasPreempted() ? 1 : 0,
         record.pauses.empty() ? 0 : 1,
         mark_,
         api::write(record)});
    if (record.start && record.end && (end - start).count() > longest_)
      setFact(sql_, "longest", std::to_string(longest_ = (end - start).count()));
  }

  static Attempt lastWordOf(const JobEnd& end, int ordinal, std::optional<int> index) {
    const api::JobStatus& status = end.job.status;
    Attempt record = scheduler::attemptOf(end.job, ordinal, index);
    if (!end.pool.empty()) record.pool = end.pool;
    record.usageFactor = end.usageFactor;
    record.end = status.completionTime.value_or(record.submitted);
    std::tie(record.phase, record.reason, record.message) =
        std::tie(status.phase, status.reason, status.message);
    record.certainty = Certainty::Guessed;
    return record;
  }

  void settleJob(const JobEnd& end) {
    const api::JobStatus& status = end.job.status;
    Attempt news = lastWordOf(end, 0, std::nullopt);
    news.attempt = status.lastAttemptOnRecord();
    news.exitCode = status.exitCode;
    const std::vector<Attempt> ofTask = recordsOfTask(news);
    const auto last = std::ranges::find(ofTask, news.attempt, &Attempt::attempt);
    // Only a status that was stored shows that a run has begun.
    const bool isUnproven = last == ofTask.end() && end.certainty == Certainty::Guessed;
    if (isUnproven) news.attempt = std::max(news.attempt - 1, 0);
    const bool hasWaited = !status.startTime || isUnproven || (last != ofTask.end() && last->wasRequeued()) ||
                           (status.revivals > 0 && status.lastAttemptOnRecord() == status.earlierAttempts);
    if (!hasWaited && last != ofTask.end() && last->certainty == Certainty::Judged) return;
    if (hasWaited) ++news.attempt;
    if (!hasWaited && (last == ofTask.end() || last->uses.empty())) addRunOf(status, news);
    news.certainty = end.certainty;
    take(news);
  }

  void settleArray(const JobEnd& end, const std::vector<int>& indices) {
    const api::Job& job = end.job;
    sql_.run("DELETE FROM attempts WHERE job_id = ? AND task_index = ? AND job_uid = ?",
             {number(*job.status.jobId), kGroupIndex, job.metadata.uid});
    std::map<int, std::pair<int, State>> latest;
    sql_.forEach("SELECT ordinal, attempt, state FROM attempts WHERE job_uid = ? ORDER BY ordinal, attempt",
                 {job.metadata.uid}, 3, [&](const Row& row) {
                   latest[std::stoi(row[0])] = {std::stoi(row[1]), static_cast<State>(std::stoi(row[2]))};
                 });
    const api::ArrayStatus progress = job.status.array.value_or(api::ArrayStatus{});
    const std::vector<bool> done = api::decodeBitmap(progress.doneBitmap, indices.size());
    const std::vector<bool> failed = api::decodeBitmap(progress.failedBitmap, indices.size());

    const std::vector<int> cancelled = indicesIn(job.spec.array->cancelled);

    enum class Kind { AsTheJob, Succeeded, Failed, Cancelled };
    const auto wordOf = [&](Kind kind, int ordinal) {
      Attempt record = lastWordOf(end, ordinal, indices.at(static_cast<std::size_t>(ordinal)));
      if (kind == Kind::AsTheJob) return record;
      record.phase = kind == Kind::Succeeded                                           ? Phase::Succeeded
                     : kind == Kind::Cancelled || job.status.phase == Phase::Cancelled ? Phase::Cancelled
                                                                                       : Phase::Failed;
      record.reason = kind == Kind::Succeeded ? "Completed" : "";
      record.message = "No more is on record of it.";
      return record;
    };
    std::map<Kind, std::pair<int, std::vector<int>>> groups;  // the first ordinal, and the indices
    for (std::size_t position = 0; position < indices.size(); ++position) {
      const int ordinal = static_cast<int>(position);
      const Kind kind = !done[position]                                            ? Kind::AsTheJob
                        : !failed[position]                                        ? Kind::Succeeded
                        : std::ranges::binary_search(cancelled, indices[position]) ? Kind::Cancelled
                                                                                   : Kind::Failed;
      const auto known = latest.find(ordinal);
      if (known == latest.end()) {
        groups.try_emplace(kind, ordinal, std::vector<int>())
            .first->second.second.push_back(indices[position]);
      } else if (known->second.second != kFinal) {
        Attempt news = wordOf(kind, ordinal);
        news.attempt = known->second.first + (known->second.second == kRequeued ? 1 : 0);
        take(news);
      }
    }
    for (const auto& [kind, members] : groups) {
      Attempt record = wordOf(kind, members.first);
      record.attempt = 0;
      record.index.reset();
      record.group = api::formatIndices(members.second, std::string::npos);
      store(record);
    }
  }

  Sql& sql_;
  std::int64_t mark_;
  std::int64_t longest_;  // of any attempt, which bounds the search for those that reach into a period
  std::set<std::string> lateJobs_;
};

}  // namespace

Book::Book(const std::string& url) : sql_(url) { migrate(sql_); }

void Book::write(const std::vector<Entry>& entries, const api::Witness& witness) {
  sql_.atomically([&] {
    Scribe scribe(sql_, witness.mark);
    for (const Entry& entry : entries) {
      try {
        std::visit([&](const auto& each) { scribe.take(each); }, entry);
      } catch (const InputError& error) {  // trying again would hold up all that follow, for ever
        log::error("a record cannot be read, and its news is dropped", {{"error", error.what()}});
      }
    }
    scribe.finish();
    raiseWitness(sql_, witness);
  });
}

}  // namespace giveway::history
