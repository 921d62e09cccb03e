// The JSON names of the members of calls and views.
#pragma once

#include "api/calls.hpp"
#include "api/cluster_fields.hpp"
#include "api/job_fields.hpp"
#include "api/record_fields.hpp"

namespace giveway::api {

template <class Visitor>
void fields(Visitor& field, JobChange& value) {
  field("cancel", value.cancel);
  field("cancelTasks", value.cancelTasks);
  field("hold", value.hold);
  field("suspend", value.suspend);
  field("restartRequest", value.restartRequest);
  field("timeLimit", value.timeLimit);
  field("signal", value.signal);
  field("signalTarget", value.signalTarget);
  field("step", value.step);
  field("newValues", value.newValues);
  field("maxParallel", value.maxParallel);
  field("tasks", value.tasks);
}

template <class Visitor>
void fields(Visitor& field, JobRequest::Spec& value) {
  field("jobId", value.jobId);
  field("change", value.change);
  field("pass", value.pass);
}

template <class Visitor>
void fields(Visitor& field, JobRequest::Status& value) {
  field("granted", value.granted);
  fields(field, value.summary);
  field("pass", value.pass);
  field("message", value.message);
}

template <class Visitor>
void fields(Visitor& field, JobRequest& value) {
  field("metadata", value.metadata, Presence::Required);
  field("spec", value.spec, Presence::Required);
  field("status", value.status);
}

template <class Visitor>
void fields(Visitor& /*unused*/, UnknownCall& /*unused*/) {}

template <class Visitor>
void fields(Visitor& field, ListUsers& value) {
  field("onlyCaller", value.onlyCaller);
}

template <class Visitor>
void fields(Visitor& field, ListObjects& value) {
  field("plural", value.plural);
}

template <class Visitor>
void fields(Visitor& field, ListJobs& value) {
  field("namespace", value.space);
  field("name", value.name);
  field("id", value.id);
  field("unfinished", value.unfinished);
  field("whole", value.whole);
  field("outlined", value.outlined);
  field("from", value.from);
}

template <class Visitor>
void fields(Visitor& /*unused*/, ListLoads& /*unused*/) {}

template <class Visitor>
void fields(Visitor& field, AwaitJob& value) {
  field("namespace", value.space);
  field("name", value.name);
  field("seen", value.seen);
  field("patienceMillis", Millis{{value.patience}});
}

template <class Visitor>
void fields(Visitor& field, SubmitJob& value) {
  field("job", value.job, Presence::Required);
  field("variables", value.variables);
}

template <class Visitor>
void fields(Visitor& field, ChangeJob& value) {
  field("uid", value.uid);
  field("change", value.change);
}

template <class Visitor>
void fields(Visitor& field, RemoveJob& value) {
  field("uid", value.uid);
}

template <class Visitor>
void fields(Visitor& field, ReadOutput& value) {
  field("job", value.job);
  field("token", value.token);
  field("index", value.index);
  field("rank", value.rank);
  field("errors", value.errors);
  field("offset", value.offset);
  field("attempt", value.attempt);
}

template <class Visitor>
void fields(Visitor& field, EnterJob& value) {
  field("job", value.job);
  field("uid", value.uid);
  field("index", value.index);
  field("key", value.key);
}

template <class Visitor>
void fields(Visitor& field, Entrance& value) {
  field("ticket", value.ticket);
  field("node", value.node);
  field("nodeUid", value.nodeUid);
  field("address", value.address);
  field("port", value.port);
  field("authority", value.authority);
}

template <class Visitor>
void fields(Visitor& field, ReadMemory& value) {
  field("job", value.job);
  field("token", value.token);
}

template <class Visitor>
void fields(Visitor& /*unused*/, Examine& /*unused*/) {}

template <class Visitor>
void fields(Visitor& field, ListRecords& value) {
  field("id", value.id);
  field("index", value.index);
  field("namespace", value.space);
  field("from", value.from);
  field("until", value.until);
  field("steps", value.steps);
  field("after", value.after);
}

template <class Visitor>
void fields(Visitor& field, ListEnded& value) {
  field("namespace", value.space);
  field("id", value.id);
  field("name", value.name);
  field("from", value.from);
  field("after", value.after);
}

template <class Visitor>
void fields(Visitor& field, SumUse& value) {
  field("cuts", value.cuts);
}

template <class Visitor>
void fields(Visitor& field, ExportHistory& value) {
  field("after", value.after);
}

template <class Visitor>
void fields(Visitor& field, ImportHistory& value) {
  field("rows", value.rows);
}

template <class Visitor>
void fields(Visitor& field, User& value) {
  field("name", value.name);
  field("namespace", value.space);
  field("accounts", value.accounts);
  field("advice", value.advice);
  field("uid", value.uid);
  field("gid", value.gid);
}

template <class Visitor>
void fields(Visitor& field, Finding& value) {
  field("subject", value.subject);
  field("problem", value.problem);
  field("remedy", value.remedy);
}

template <class Visitor>
void fields(Visitor& field, Load& value) {
  field("held", value.held);
  field("cpusByTier", value.cpusByTier);
  field("frozenTasks", value.frozenTasks);
  field("vitals", value.vitals);
}

template <class Visitor>
void fields(Visitor& field, Loads& value) {
  field("nodes", value.nodes);
  field("accounts", value.accounts);
  field("licenses", value.licenses);
}

template <class Visitor>
void fields(Visitor& field, MemoryFigures& value) {
  field("used", value.used);
  field("swapped", value.swapped);
  field("dumped", value.dumped);
}

template <class Visitor>
void fields(Visitor& field, View& value) {
  field("users", value.users);
  field("nodes", value.nodes);
  field("tiers", value.tiers);
  field("accounts", value.accounts);
  field("reservations", value.reservations);
  field("pools", value.pools);
  field("licenses", value.licenses);
  field("tree", value.tree);
  field("precedences", value.precedences);
  field("jobs", value.jobs);
  field("next", value.next);
  field("loads", value.loads);
  field("output", value.output);
  field("memory", value.memory);
  field("findings", value.findings);
  field("version", value.version);
  field("clock", value.clock);
  field("attempts", value.attempts);
  field("sums", value.sums);
  field("series", value.series);
  field("corrections", value.corrections);
  field("rows", value.rows);
  field("more", value.more);
  field("notice", value.notice);
  field("entrance", value.entrance);
  field("cluster", value.cluster);
  field("sendsMail", value.sendsMail);
  field("keepFinished", value.keepFinished);
}

template <class Visitor>
void fields(Visitor& /*unused*/, ListShares& /*unused*/) {}

template <class Visitor>
void fields(Visitor& field, ListPrecedences& value) {
  field("namespace", value.space);
  field("from", value.from);
}

template <class Visitor>
void fields(Visitor& field, TreeRow& value) {
  field("account", value.account);
  field("user", value.user);
  field("namespace", value.space);
  field("depth", value.depth);
  field("shares", value.shares);
  field("ofShares", value.ofShares);
  field("usage", value.usage);
  field("ofUsage", value.ofUsage);
  field("fairShare", value.fairShare);
  field("held", value.held);
}

template <class Visitor>
void fields(Visitor& field, Precedence& value) {
  field("jobId", value.jobId);
  field("promised", value.isPromised);
  field("withinFloor", value.isWithinFloor);
  field("overdue", value.isOverdue);
  field("fairShare", value.fairShare);
}

}  // namespace giveway::api
