#include "operator/nodes/logs.hpp"

#include <fmt/format.h>

#include "api/indices.hpp"
#include "api/json.hpp"
#include "operator/controller/jobs.hpp"
#include "operator/nodes/fleet.hpp"
#include "operator/scheduler/model/shape.hpp"

namespace giveway::controller {
namespace {

constexpr int kMostLookUps = 64;  // in the history at once, since they come before the token is checked
constexpr const char* kNotOpen = "there is no such job, or that is not its logToken";
constexpr int kMostReadsOfOneUser = 6;  // on one node, which has 16 readers
constexpr Duration kLongestWait = std::chrono::seconds{8};

}  // namespace

const api::Job* Logs::jobOpenTo(const std::string& name, const std::string& token) const {
  const api::Job* job = jobs_.find(name);
  const bool isOpen =
      job != nullptr && !job->status.logToken.empty() && net::sameSecret(job->status.logToken, token);
  return isOpen ? job : nullptr;
}

// The nodes' sums are no secret: the metrics have them too.
void Logs::readMemory(const api::ReadMemory& query, const Reply& reply) const {
  api::MemoryByNode memory;
  if (query.job.empty()) {
    for (const scheduler::NodeFigures& node : context_.core.nodeFigures()) memory[node.name] = node.memory;
  } else if (const api::Job* job = jobOpenTo(query.job, query.token); job == nullptr) {
    return reply(api::status::kForbidden, kNotOpen);
  } else if (job->status.jobId && jobs_.withId(*job->status.jobId) == job) {
    memory = context_.core.memoryOf(*job->status.jobId);
  }
  reply(api::status::kDone, api::encode(api::View{.memory = memory}));
}

void Logs::read(const api::ReadOutput& query, const Reply& reply) {
  if (const api::Job* job = jobOpenTo(query.job, query.token)) return read(*job, query, reply);
  const std::size_t slash = query.job.find('/');
  const api::ListEnded call{.space = query.job.substr(0, slash), .name = query.job.substr(slash + 1)};
  if (call.space.empty() || call.name.empty()) return reply(api::status::kForbidden, kNotOpen);
  if (lookUps_ >= kMostLookUps)
    return reply(api::status::kTooMany, "too many past jobs' logs are being asked for; try again");
  ++lookUps_;
  const auto ended = std::make_shared<api::View>();
  context_.chronicle.read(
      Database::Lane::Reads, [ended, call](history::Book& book) { *ended = book.answer(call); },
      [=, this](const std::optional<Database::Failure>& failure) {
        --lookUps_;
        if (failure) return reply(api::status::kNoHistory, "the history does not answer");
        for (const api::Job& job : ended->jobs) {
          if (net::sameSecret(job.status.logToken, query.token)) return read(job, query, reply);
        }
        reply(api::status::kForbidden, kNotOpen);
      });
}

void Logs::read(const api::Job& job, const api::ReadOutput& query, const Reply& reply) {
  if (query.rank < 0 || query.offset < 0 || query.attempt < 0)
    return reply(api::status::kInvalid, "rank, offset and attempt count from 0");
  if (!job.status.owner) return reply(kConflict, "the job has not started");
  if (job.spec.interactive)
    return reply(api::status::kInvalid, "an interactive job has no file of output; see sattach");
  if (!job.spec.array)
    return query.index ? reply(api::status::kInvalid, "the job is not an array") : ask(job, query, 0, reply);

  const std::vector<int> indices = api::parseIndices(job.spec.array->indices);
  const auto place = std::ranges::find(indices, query.index.value_or(indices.front()));
  if (place == indices.end())
    return reply(api::status::kInvalid, fmt::format("the array has no task {}", *query.index));
  const int ordinal = static_cast<int>(place - indices.begin());
  const bool isDone =
      api::decodeBitmap(job.status.array.value_or(api::ArrayStatus{}).doneBitmap, indices.size())[ordinal];
  if (!isDone && !api::isFinal(job.status.phase) &&
      std::ranges::count(job.status.tasks, ordinal, &api::TaskRecord::ordinal) == 0)
    return reply(kConflict, "that task has not started");
  ask(job, query, ordinal, reply);
}

void Logs::ask(const api::Job& job, const api::ReadOutput& query, int ordinal, const Reply& reply) {
  std::vector<std::string> nodes = job.spec.array ? std::vector<std::string>() : job.status.nodes;
  const auto record = std::ranges::find(job.status.tasks, ordinal, &api::TaskRecord::ordinal);
  if (nodes.empty() && record != job.status.tasks.end())
    std::ranges::transform(record->parts, std::back_inserter(nodes), &api::Part::node);
  // The nodes of a task that has ended, or of an earlier attempt, are not on record.
  const int mostNodes = std::max(scheduler::shapeOf(job.spec).mostNodes(), static_cast<int>(nodes.size()));
  if (query.rank >= mostNodes)
    return reply(api::status::kInvalid, fmt::format("the job has no node of rank {}", query.rank));
  // Where the node is not on record or is away, another may share the file system.
  const std::string ranOn =
      query.rank >= std::ssize(nodes) ? "" : nodes.at(static_cast<std::size_t>(query.rank));
  const std::string reader = fleet_.connectedNode(ranOn);
  if (reader.empty()) return reply(api::status::kAway, "no node is connected");

  const auto isAlike = [&](const auto& open) {
    return open.second.node == reader && open.second.space == job.metadata.space;
  };
  if (std::ranges::count_if(open_, isAlike) >= kMostReadsOfOneUser)
    return reply(api::status::kAway, "too much of your output is being read at once");

  const api::JobSpec& spec = job.spec;
  api::RunSpec run{
      .job = {.name = job.metadata.name, .space = job.metadata.space},
      .jobId = *job.status.jobId + ordinal,
      .spec = {.displayName = spec.displayName,
               .command = std::vector<std::string>(spec.command.empty() ? 0 : 1),  // only whether it has one
               .workingDir = spec.workingDir,
               .output = spec.output,
               .error = spec.error},
      .owner = *job.status.owner,
      .parts =
          std::vector<api::Part>(static_cast<std::size_t>(query.rank) + 1, {ranOn.empty() ? reader : ranOn}),
      .rank = query.rank};
  run.owner.memberGroup.clear();  // someone who has left the group may still read what they wrote
  if (spec.array) run.array = placeIn(api::parseIndices(spec.array->indices), *job.status.jobId, ordinal);
  fleet_.send(reader,
              api::ReadLog{++lastRequest_, std::move(run), query.errors, query.offset, query.attempt});
  open_[lastRequest_] = {reader, context_.clock.steady() + kLongestWait, reply, job.metadata.space};
}

void Logs::heard(const std::string& node, const api::LogPiece& piece) {
  const auto found = open_.find(piece.request);
  if (found == open_.end() || found->second.node != node) return;
  const Reply reply = open_.extract(found).mapped().reply;
  if (!piece.failure.empty()) return reply(kNotFound, fmt::format("on {}, {}", node, piece.failure));
  reply(api::status::kDone, api::encode(api::View{.output = piece.base64}));
}

Time Logs::expire() {
  while (!open_.empty() && open_.begin()->second.deadline <= context_.clock.steady()) {
    const Open late = open_.extract(open_.begin()).mapped();
    late.reply(api::status::kAway, late.node + " does not answer");
  }
  return open_.empty() ? kNever : open_.begin()->second.deadline;
}

}  // namespace giveway::controller
