#include "cli/client/jobs.hpp"

#include <fmt/core.h>

#include "api/indices.hpp"
#include "api/names.hpp"
#include "cli/client/entries.hpp"
#include "text/words.hpp"

namespace giveway::cli {
namespace {

using api::Phase;

std::optional<FoundJob> findById(Cluster& cluster, JobId id) {
  std::vector<api::Job> jobs = cluster.jobs({.space = cluster.space(), .id = id}).jobs;
  if (jobs.empty() && !cluster.spaceWasNamed()) jobs = cluster.jobs({.id = id}).jobs;
  if (jobs.empty()) return std::nullopt;
  FoundJob found{std::move(jobs.front())};
  const auto ordinal = static_cast<std::size_t>(number(id) - number(*found.job.status.jobId));
  if (ordinal > 0) found.index = api::parseIndices(found.job.spec.array->indices).at(ordinal);
  return found;
}

std::optional<FoundJob> findByNumbers(Cluster& cluster, std::string_view text) {
  const auto mark = text.find('_');
  const auto id = wholeNumber(text.substr(0, mark));
  if (!id) return std::nullopt;
  if (mark == std::string::npos) return findById(cluster, JobId{*id});
  if (text.substr(mark).starts_with("_[") && text.ends_with(']')) {
    auto array = findById(cluster, JobId{*id});
    if (!array || array->index || !array->job.spec.array)
      throw NoSuchJob(fmt::format("there is no array {}", *id));
    array->indices = api::parseIndices(text.substr(mark + 2, text.find_first_of("%]") - mark - 2));
    return array;
  }
  const auto index = wholeNumber(text.substr(mark + 1));
  auto found = index ? findById(cluster, JobId{*id}) : std::nullopt;
  if (!found) return std::nullopt;
  const auto& array = found->job.spec.array;
  if (found->index || !array || !std::ranges::binary_search(api::parseIndices(array->indices), *index))
    throw NoSuchJob(fmt::format("job {} has no task {}", *id, *index));
  found->index = static_cast<int>(*index);
  return found;
}

std::optional<api::Job> findByDisplayName(Cluster& cluster, const std::string& space, const std::string& text,
                                          Purpose purpose) {
  std::optional<api::Job> best;
  Words unfinished;
  for (api::Job& job : cluster.jobs({.space = space}).jobs) {
    if (job.spec.displayName != text) continue;
    const bool ended = hasEnded(job);
    if (!ended) unfinished.push_back(entryOf(job).id());
    if (purpose == Purpose::Read || !ended || unfinished.empty()) best = std::move(job);
  }
  if (purpose != Purpose::Read && unfinished.size() > 1)
    throw InputError(
        fmt::format("several jobs are named {}; choose by id: {}", text, join(unfinished, ", ")));
  return best;
}

bool couldNameObject(const std::string& text) {
  return !text.starts_with('.') &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.") == std::string::npos;
}

std::optional<api::Job> findIn(Cluster& cluster, const std::string& space, const std::string& name,
                               Purpose purpose) {
  std::optional<api::Job> job = couldNameObject(name) ? cluster.job(space, name) : std::nullopt;
  return job ? job : findByDisplayName(cluster, space, name, purpose);
}

std::optional<api::Job> findByName(Cluster& cluster, const std::string& text, Purpose purpose) {
  if (auto job = findIn(cluster, cluster.space(), text, purpose)) return job;
  const Words parts = split(text, "/");
  if (parts.size() != 2) return std::nullopt;
  const std::string space = cluster.spaceOf(parts[0]);
  return couldNameObject(space) ? findIn(cluster, space, parts[1], purpose) : std::nullopt;
}

void requireUnfinished(const api::Job& job) {
  if (hasEnded(job))
    throw InputError(
        fmt::format("job {} has already ended as {}", label(job), api::nameOf(job.status.phase)));
}

std::int64_t restartRequestFor(const api::Job& job) {
  if (job.status.phase == Phase::Pending)
    throw InputError(fmt::format("job {} is not running; it is in the queue already", label(job)));
  if (job.spec.requeue == false)
    throw InputError(fmt::format("job {} was submitted as one that must not be requeued", label(job)));
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(job.spec.restartRequest) + 1);
}

}  // namespace

FoundJob findJob(Cluster& cluster, const std::string& text, Purpose purpose) {
  if (text.empty()) throw NoSuchJob("the job's id or name is empty");
  auto found = findByNumbers(cluster, text);
  if (!found) {
    auto job = findByName(cluster, text, purpose);
    if (!job) {
      const bool isAnyones =
          (wholeNumber(text) && !cluster.spaceWasNamed()) || text.find('/') != std::string::npos;
      throw NoSuchJob(fmt::format("there is no job {}{}", text, isAnyones ? "" : " " + cluster.whose()));
    }
    return {std::move(*job)};
  }
  if (purpose != Purpose::Cancel &&
      (!found->indices.empty() || (found->index && purpose == Purpose::Change))) {
    throw InputError(
        fmt::format("{} is part of an array, which can be cancelled; for this, name {}the whole array: {}",
                    text, purpose == Purpose::Read ? "one task or " : "", entryOf(found->job).id()));
  }
  if (found->index) found->indices = {*found->index};
  return *found;
}

void act(Cluster& cluster, const api::Job& job, Action action) {
  if (action != Action::Delete) requireUnfinished(job);
  switch (action) {
    case Action::Delete:
      if (isPrivate(job)) throw InputError(fmt::format("job {} is another user's", label(job)));
      return cluster.gateway().remove(job);
    case Action::Cancel:
      return cluster.gateway().change(job, {.cancel = true});
    case Action::Hold:
      return cluster.gateway().change(job, {.hold = true});
    case Action::Release:
      return cluster.gateway().change(job, {.hold = false});
    case Action::Suspend:
      return cluster.gateway().change(job, {.suspend = true});
    case Action::Resume:
      if (!job.spec.suspend && job.status.phase == Phase::Suspended) {
        throw InputError(fmt::format("job {} was not suspended by a user, so resuming does nothing. {}",
                                     label(job), job.status.message));
      }
      return cluster.gateway().change(job, {.suspend = false});
    case Action::Requeue:
      return cluster.gateway().change(job, {.restartRequest = restartRequestFor(job)});
  }
}

void cancelTasks(Cluster& cluster, const api::Job& job, const std::vector<int>& indices) {
  cluster.gateway().change(job, {.cancelTasks = api::formatIndices(indices, std::string::npos)});
}

void setTimeLimit(Cluster& cluster, const api::Job& job, Duration limit) {
  requireUnfinished(job);
  const Entry entry = entryOf(job);
  if (limit <= Duration{}) throw InputError("a time limit must be longer than zero");
  if (const Duration most = longestTimeLimit(cluster, entry.tier()); limit > most) {
    throw InputError(fmt::format("job {} cannot have {}: its tier allows at most {}", label(job),
                                 formatDuration(limit), formatDuration(most)));
  }
  if (entry.record != nullptr && entry.record->shortened && limit > entry.record->granted) {
    throw InputError(fmt::format("job {} started in a gap of {}, and cannot stay longer", label(job),
                                 formatDuration(entry.record->granted)));
  }
  cluster.gateway().change(job, {.timeLimit = limit});
}

Duration timeLimitOf(Cluster& cluster, const api::Job& job) {
  const Entry entry = entryOf(job);
  if (const auto limit = entry.limit()) return *limit;
  const api::Tier* tier = cluster.tierNamed(entry.tier());
  const api::TierSpec spec = tier != nullptr ? tier->spec : api::TierSpec{};
  return std::min(spec.defaultTimeLimit, spec.maxTimeLimit.value_or(kUnlimited));
}

Duration longestTimeLimit(Cluster& cluster, const std::string& tier) {
  const api::Tier* found = cluster.tierNamed(tier);
  return found != nullptr ? found->spec.maxTimeLimit.value_or(kUnlimited) : kUnlimited;
}

}  // namespace giveway::cli
