#include "cli/commands/advice.hpp"

#include <fmt/core.h>

#include "cli/client/entries.hpp"
#include "cli/client/jobs.hpp"
#include "cli/client/nodes.hpp"
#include "cli/commands/style.hpp"
#include "operator/scheduler/scheduler.hpp"

namespace giveway::cli {
namespace {

// Forecasts are published a few seconds ahead, so a smaller gain may be none.
constexpr Duration kLeastGain = std::chrono::seconds{15};

struct Idea {
  std::string subject;  // of the ideas on one subject, only the first that helps is given
  std::string words;
  api::Job job;
};

class Ideas {
 public:
  Ideas(Cluster& cluster, const api::Job& job) : cluster_(cluster), job_(job) {}

  // The first is the job as it is.
  std::vector<Idea> list() {
    add("", "");
    addShorterLimits();
    addHigherTiers();
    addSmallerSizes();
    const api::JobSpec& spec = job_.spec;
    if (!spec.opportunistic)
      addNewJob("turn", "with --opportunistic, if it can save its work").opportunistic = true;
    if (!spec.pools.empty() || !spec.nodeSelector.empty() || !spec.excludeNodes.empty() ||
        !spec.nodeNames.empty()) {
      api::JobSpec& free = addNewJob("nodes", "without its pools, labels and lists of nodes");
      free.pools = free.excludeNodes = free.nodeNames = {};
      free.nodeSelector.clear();
    }
    return std::move(ideas_);
  }

 private:
  api::JobSpec& add(const std::string& subject, const std::string& words) {
    api::Job& job = ideas_.emplace_back(Idea{subject, words, job_}).job;
    job.metadata.name = fmt::format("{} ({})", job.metadata.name, ideas_.size());
    job.status = {};
    job.spec.dependsOn.clear();  // they are met
    job.spec.array.reset();
    job.spec.singleton = false;
    job.spec.hold = true;
    return job.spec;
  }

  // It loses its place in the queue.
  api::JobSpec& addNewJob(const std::string& subject, const std::string& how) {
    add(subject, "submitting it again " + how);
    ideas_.back().job.metadata.creationTimestamp = now();
    return ideas_.back().job.spec;
  }

  void addShorterLimits() {
    const Duration least = job_.spec.timeMin.value_or(std::chrono::minutes{1});
    for (Duration limit = timeLimitOf(cluster_, job_);
         (limit = std::chrono::floor<std::chrono::minutes>(limit * 3 / 4)) >= least;) {
      const std::string command =
          fmt::format("giveway extend {} --to {}", entryOf(job_).id(), formatDuration(limit));
      add("limit", "a shorter time limit, to fit a gap: " + command).timeLimit = limit;
    }
  }

  void addHigherTiers() {
    const api::Tier* own = cluster_.tierNamed(entryOf(job_).tier());
    for (const api::Tier& tier : cluster_.tiers()) {
      const std::string& name = tier.metadata.name;
      if (own != nullptr && tier.spec.priority > own->spec.priority)
        addNewJob("tier " + name, "in a higher tier, with --qos=" + name).tier = name;
    }
  }

  void addSmallerSizes() {
    const api::JobSpec& spec = job_.spec;
    if (spec.nodes > 1 && spec.nodeNames.empty() && !spec.tasks)
      addNewJob("size", "on half as many nodes").nodes = *spec.nodes / 2;
    if (spec.tasks && spec.tasks->count / 2 >= spec.nodes.value_or(1))
      addNewJob("size", "with half as many tasks").tasks->count /= 2;
    if (spec.resources.cpus > 1)
      addNewJob("size", "with half the CPUs on each node").resources.cpus = *spec.resources.cpus / 2;
    if (spec.resources.memory) addNewJob("size", "with half the memory").resources.memory->count /= 2;
  }

  Cluster& cluster_;
  const api::Job& job_;
  std::vector<Idea> ideas_;
};

// A status says only what a frozen task keeps. One that runs uses at most what all on its node do.
void copyMemory(scheduler::Scheduler& core, scheduler::TaskKey key, const api::TaskRecord& task,
                const api::MemoryByNode& inUse) {
  for (std::size_t rank = 0; rank < task.parts.size(); ++rank) {
    const api::Part& part = task.parts[rank];
    const auto node = inUse.find(part.node);
    const Bytes used = part.kept.value_or(node == inUse.end() ? Bytes{} : node->second.used);
    if (used > Bytes{}) core.measure(key, rank, {.used = used, .kept = used, .swapped = part.swapped});
  }
}

// Returns an id that no job has.
JobId copyInto(scheduler::Scheduler& core, Cluster& cluster, const JobList& visible, const api::Job& except) {
  core.advanceTo(now());
  for (const api::Tier& tier : cluster.tiers()) core.set(tier);
  for (const api::Pool& pool : cluster.poolObjects()) core.set(pool);
  for (const api::License& license : cluster.gateway().objects("licenses").licenses) core.set(license);
  std::map<std::string, std::map<std::string, double>> usage;
  try {
    for (const api::TreeRow& row : cluster.tree()) {
      if (!row.user.empty()) usage[row.account][row.space] = row.usage;
    }
  } catch (const Outage&) {
    usage.clear();  // then the Accounts' own figures serve
  }
  for (api::Account account : cluster.accounts()) {
    account.spec.members.clear();
    for (const api::User& user : cluster.users()) {
      if (contains(user.accounts, account.metadata.name)) account.spec.members.push_back({user.space});
    }
    if (usage.contains(account.metadata.name)) {
      account.status.decayedByMember = usage.at(account.metadata.name);
      account.status.usageTime = now();
    }
    core.set(account);
  }
  for (api::Node node : cluster.nodes()) {
    node.spec.drain = isDrained(node);
    core.set(node);
  }
  const api::MemoryByNode inUse = cluster.memoryInUse().value_or(api::MemoryByNode{});
  JobId unused{1};
  for (const api::Job& job : visible.jobs) {
    if (!job.status.jobId || job.metadata.uid == except.metadata.uid) continue;
    core.add(job);
    unused = std::max(unused, *job.status.jobId + scheduler::taskCountOf(job.spec));
    for (const api::TaskRecord& task : job.status.tasks) {
      copyMemory(core, {*job.status.jobId, task.ordinal}, task, inUse);
      core.confirmFrozen({*job.status.jobId, task.ordinal});
    }
  }
  return unused;
}

void settle(scheduler::Scheduler& core) {
  while (core.schedule().unfinished) {
  }
}

}  // namespace

std::optional<Words> waysToStartSooner(Cluster& cluster, const JobList& visible, const api::Job& job) {
  if (!visible.everyones || std::ranges::any_of(visible.jobs, [](const api::Job& other) {
        return other.metadata.space == api::kHidden;
      }))
    return std::nullopt;
  scheduler::Scheduler core({});
  JobId next = copyInto(core, cluster, visible, job);
  for (const api::Reservation& reservation : cluster.reservations()) core.set(reservation);
  std::vector<Idea> ideas = Ideas(cluster, job).list();
  for (Idea& idea : ideas) {
    idea.job.status.jobId = std::exchange(next, next + 1);
    core.add(idea.job);
  }
  settle(core);
  core.refreshForecasts();

  const auto startIn = [](const api::JobStatus& status) {
    return status.forecast.value_or(api::Forecast{}).startTime.value_or(kNever);
  };
  const auto startOf = [&](const Idea& idea) { return startIn(core.status(*idea.job.status.jobId)); };
  const Time asItIs = std::min(startIn(job.status), startOf(ideas.front()));
  Words subjects;
  Words ways;
  for (const Idea& idea : ideas) {
    const Time start = startOf(idea);
    if (start > asItIs - kLeastGain || contains(subjects, idea.subject)) continue;
    subjects.push_back(idea.subject);
    ways.push_back(fmt::format("{} (it would start {})", idea.words, momentAhead(start)));
  }
  return ways;
}

}  // namespace giveway::cli
