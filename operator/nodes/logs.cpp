#include "operator/nodes/logs.hpp"

#include <fmt/format.h>

#include "api/base64.hpp"
#include "api/indices.hpp"
#include "api/json.hpp"
#include "operator/controller/jobs.hpp"
#include "operator/nodes/fleet.hpp"
#include "operator/scheduler/model/shape.hpp"

namespace giveway::controller {
namespace {

constexpr int kOk = 200;
constexpr int kBadRequest = 400;
constexpr int kForbidden = 403;
constexpr int kUnavailable = 503;
constexpr const char* kNotOpen = "there is no such job, or that is not its logToken";
constexpr Duration kLongestWait = std::chrono::seconds{8};

}  // namespace

const api::Job* Logs::jobOpenTo(const LogQuery& query) const {
  const api::Job* job = jobs_.find(query.job);
  const bool isOpen =
      job != nullptr && !job->status.logToken.empty() && net::sameSecret(job->status.logToken, query.token);
  return isOpen ? job : nullptr;
}

// The nodes' sums are no secret: the metrics have them too.
void Logs::readMemory(const LogQuery& query, const LogReply& reply) const {
  api::MemoryByNode memory;
  if (query.job.empty()) {
    for (const scheduler::NodeFigures& node : context_.core.nodeFigures())
      memory.nodes[node.name] = node.memory;
  } else if (const api::Job* job = jobOpenTo(query); job == nullptr) {
    return reply(kForbidden, kNotOpen);
  } else if (const auto id = jobs_.idOf(job->metadata.uid)) {
    memory = context_.core.memoryOf(*id);
  }
  reply(kOk, api::write(memory));
}

void Logs::read(const LogQuery& query, const LogReply& reply) {
  const api::Job* job = jobOpenTo(query);
  if (job == nullptr) return reply(kForbidden, kNotOpen);
  if (!job->status.owner) return reply(kConflict, "the job has not started");
  if (!job->spec.array)
    return query.index ? reply(kBadRequest, "the job is not an array") : ask(*job, query, 0, reply);

  const std::vector<int> indices = api::parseIndices(job->spec.array->indices);
  const auto place = std::ranges::find(indices, query.index.value_or(indices.front()));
  if (place == indices.end())
    return reply(kBadRequest, fmt::format("the array has no task {}", *query.index));
  const int ordinal = static_cast<int>(place - indices.begin());
  const bool isDone =
      api::decodeBitmap(job->status.array.value_or(api::ArrayStatus{}).doneBitmap, indices.size())[ordinal];
  if (!isDone && std::ranges::count(job->status.tasks, ordinal, &api::TaskRecord::ordinal) == 0)
    return reply(kConflict, "that task has not started");
  ask(*job, query, ordinal, reply);
}

void Logs::ask(const api::Job& job, const LogQuery& query, int ordinal, const LogReply& reply) {
  std::vector<std::string> nodes = job.spec.array ? std::vector<std::string>() : job.status.nodes;
  const auto record = std::ranges::find(job.status.tasks, ordinal, &api::TaskRecord::ordinal);
  if (nodes.empty() && record != job.status.tasks.end())
    std::ranges::transform(record->parts, std::back_inserter(nodes), &api::Part::node);
  // The nodes of a task that has ended, or of an earlier attempt, are not on record.
  const int mostNodes = std::max(scheduler::shapeOf(job.spec).mostNodes(), static_cast<int>(nodes.size()));
  if (query.rank >= mostNodes)
    return reply(kBadRequest, fmt::format("the job has no node of rank {}", query.rank));
  // Where the node is not on record or is away, another may share the file system.
  const std::string ranOn =
      query.rank >= std::ssize(nodes) ? "" : nodes.at(static_cast<std::size_t>(query.rank));
  const std::string reader = fleet_.connectedNode(ranOn);
  if (reader.empty()) return reply(kUnavailable, "no node is connected");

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
  if (spec.array) run.array = placeIn(api::parseIndices(spec.array->indices), *job.status.jobId, ordinal);
  fleet_.send(reader,
              api::ReadLog{++lastRequest_, std::move(run), query.errors, query.offset, query.attempt});
  open_[lastRequest_] = {reader, context_.clock.steady() + kLongestWait, reply};
}

void Logs::heard(const std::string& node, const api::LogPiece& piece) {
  const auto found = open_.find(piece.request);
  if (found == open_.end() || found->second.node != node) return;
  const LogReply reply = open_.extract(found).mapped().reply;
  if (!piece.failure.empty()) return reply(kNotFound, fmt::format("on {}, {}", node, piece.failure));
  try {
    reply(kOk, api::fromBase64(piece.base64));
  } catch (const InputError& error) {
    reply(kUnavailable, fmt::format("the answer of {} cannot be read: {}", node, error.what()));
  }
}

Time Logs::expire() {
  while (!open_.empty() && open_.begin()->second.deadline <= context_.clock.steady()) {
    const Open late = open_.extract(open_.begin()).mapped();
    late.reply(kUnavailable, late.node + " does not answer");
  }
  return open_.empty() ? kNever : open_.begin()->second.deadline;
}

}  // namespace giveway::controller
