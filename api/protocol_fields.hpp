// The JSON names of the members of messages.
#pragma once

#include "api/cluster_fields.hpp"
#include "api/job_fields.hpp"
#include "api/protocol.hpp"
#include "api/record_fields.hpp"

namespace giveway::api {

template <class Visitor>
void fields(Visitor& field, RunKey& value) {
  field("jobUid", value.jobUid, Presence::Required);
  field("ordinal", value.ordinal);
  field("attempt", value.attempt);
  field("restores", value.restores);
}

template <class Visitor>
void fields(Visitor& field, ArrayPlace& value) {
  field("arrayJobId", value.arrayJobId);
  field("index", value.index);
  field("count", value.count);
  field("min", value.min);
  field("max", value.max);
  field("step", value.step);
}

template <class Visitor>
void fields(Visitor& field, RunSpec& value) {
  field("job", value.job, Presence::Required);
  field("jobId", value.jobId);
  field("spec", value.spec, Presence::Required);
  field("owner", value.owner, Presence::Required);
  field("parts", value.parts);
  field("rank", value.rank);
  field("pool", value.pool);
  field("array", value.array);
  field("gracePeriodMillis", Millis{{value.gracePeriod}});
  field("overtimeMillis", Millis{{value.overtime}});
  field("onTimeLimit", value.onTimeLimit);
  field("usageFactor", value.usageFactor);
  field("mayRequeue", value.mayRequeue);
  field("inheritedEnv", value.inheritedEnv);
  field("restore", value.restore);
  field("failedLaunches", IfAny{{value.failedLaunches}});
  field("awaitsPeers", value.awaitsPeers);
  field("tier", value.tier);
  field("cluster", value.cluster);
  field("registryAuth", value.registryAuth);
  field("record", value.record);
  field("mark", value.mark);
}

template <class Visitor>
void fields(Visitor& field, Peer& value) {
  field("nodeUid", value.nodeUid);
  field("address", value.address);
  field("port", value.port);
}

template <class Visitor>
void fields(Visitor& field, Fate& value) {
  field("next", value.next);
  field("reason", value.reason);
  field("message", value.message);
  field("record", value.record);
}

template <class Visitor>
void fields(Visitor& field, Order& value) {
  field("want", value.want, Presence::Required);
  field("timeLimitMillis", Millis{{value.timeLimit}});
  field("warn", value.warn);
  field("note", value.note);
  field("peers", value.peers);
  field("serial", value.serial);
  field("keep", value.keep);
  field("dump", value.dump);
  field("fate", value.fate);
  field("imageDigest", value.imageDigest);
  field("thawsAfter", value.thawsAfter);
}

template <class Visitor>
void fields(Visitor& field, Outcome& value) {
  field("ending", value.ending);
  field("exitCode", value.exitCode);
  field("message", value.message);
  field("nodeAtFault", value.nodeAtFault);
  field("nothingRan", value.nothingRan);
  field("epilogFailure", value.epilogFailure);
}

template <class Visitor>
void fields(Visitor& field, MemoryUse& value) {
  field("used", value.used);
  field("kept", value.kept);
  field("pinned", value.pinned);
  field("swapped", value.swapped);
  field("stalled", value.stalled);
}

template <class Visitor>
void fields(Visitor& field, RunState& value) {
  field("phase", value.phase);
  field("limitReachedMillis", Millis{{value.limitReached}});
  field("unleased", value.unleased);
  field("ranForMillis", Millis{{value.ranFor}});
  field("outcome", value.outcome);
  field("cpuSeconds", value.cpuSeconds);
  field("peakMemory", value.peakMemory);
  field("stepPort", value.stepPort);
  field("memory", value.memory);
  field("answers", value.answers);
  field("dumped", value.dumped);
  field("dumpFailure", value.dumpFailure);
  field("restoring", value.restoring);
  field("stepBytes", value.stepBytes);
  field("imageDigest", value.imageDigest);
}

template <class Visitor>
void fields(Visitor& field, Join& value) {
  field("token", value.token);
  field("node", value.node);
  field("publicKey", value.publicKey);
  field("pool", value.pool);
  field("labels", value.labels);
}

template <class Visitor>
void fields(Visitor& field, Certified& value) {
  field("certificate", value.certificate);
}

template <class Visitor>
void fields(Visitor& field, Refused& value) {
  field("reason", value.reason);
  field("revoked", value.revoked);
  field("keepsRuns", value.keepsRuns);
}

template <class Visitor>
void fields(Visitor& field, Hello& value) {
  field("version", value.version);
  field("capacity", value.capacity);
  field("address", value.address);
  field("gpuType", value.gpuType);
  field("abilities", value.abilities);
  field("threadsPerCore", value.threadsPerCore);
  field("build", value.build);
  field("checkpoints", value.checkpoints);
  field("protocol", value.protocol);
  field("unenforced", value.unenforced);
  field("witness", value.witness);
}

template <class Visitor>
void fields(Visitor& field, ReportedRun& value) {
  field("key", value.key, Presence::Required);
  field("state", value.state);
  field("job", value.job);
  field("endedAgoMillis", Millis{{value.endedAgo}});
  field("record", value.record);
  field("installation", value.installation);
  field("mark", value.mark);
  field("fate", value.fate);
  field("resources", value.resources);
  field("gracePeriodMillis", Millis{{value.gracePeriod}});
}

template <class Visitor>
void fields(Visitor& field, ReportedSteps& value) {
  field("key", value.key);
  field("steps", value.steps);
}

template <class Visitor>
void fields(Visitor& field, Invite& value) {
  field("request", value.request);
  field("key", value.key);
  field("viaOperator", value.viaOperator);
  field("operatorAddress", value.operatorAddress);
}

template <class Visitor>
void fields(Visitor& field, Invited& value) {
  field("request", value.request);
  field("ticket", value.ticket);
  field("port", value.port);
  field("failure", value.failure);
  field("isFinal", value.isFinal);
}

template <class Visitor>
void fields(Visitor& field, Tunnel& value) {
  field("ticket", value.ticket);
  field("space", value.space);
}

template <class Visitor>
void fields(Visitor& field, SendSignal& value) {
  field("key", value.key);
  field("name", value.name);
  field("target", value.target);
  field("step", value.step);
}

template <class Visitor>
void fields(Visitor& field, Usage& value) {
  field("cpuSeconds", value.cpuSeconds);
  field("perSecond", value.perSecond);
  field("gpuSeconds", value.gpuSeconds);
  field("gpusPerSecond", value.gpusPerSecond);
}

template <class Visitor>
void fields(Visitor& field, Report& value) {
  field("runs", value.runs);
  field("usage", value.usage);
  field("problem", value.problem);
  field("dumps", value.dumps);
  field("endTime", value.endTime);
  field("isLeaving", value.isLeaving);
}

template <class Visitor>
void fields(Visitor& field, AssignedRun& value) {
  field("key", value.key, Presence::Required);
  field("order", value.order, Presence::Required);
  field("spec", value.spec);
}

template <class Visitor>
void fields(Visitor& field, Assignment& value) {
  field("installation", value.installation);
  field("term", value.term);
  field("needlessDumps", value.needlessDumps);
  field("stored", value.stored);
  field("mark", value.mark);
  field("idLimit", value.idLimit);
  field("mayLeave", value.mayLeave);
  field("protocol", value.protocol);
  field("runs", value.runs);
}

template <class Visitor>
void fields(Visitor& field, Ping& value) {
  field("clock", value.clock);
  field("vitals", value.vitals);
  field("sentAtMillis", Millis{{value.sentAt}});
}

template <class Visitor>
void fields(Visitor& field, Pong& value) {
  field("sentAtMillis", Millis{{value.sentAt}});
  field("withheld", value.withheld);
  field("mark", value.mark);
  field("leaseMillis", Millis{{value.lease}});
}

template <class Visitor>
void fields(Visitor& field, ReadLog& value) {
  field("request", value.request);
  field("spec", value.spec, Presence::Required);
  field("errors", value.errors);
  field("offset", value.offset);
  field("attempt", value.attempt);
}

template <class Visitor>
void fields(Visitor& field, LogPiece& value) {
  field("request", value.request);
  field("base64", value.base64);
  field("failure", value.failure);
}

template <class Visitor>
void fields(Visitor& field, RelayedCall& value) {
  field("request", value.request);
  field("caller", value.caller, Presence::Required);
  field("question", value.question);
}

template <class Visitor>
void fields(Visitor& field, RelayedAnswer& value) {
  field("request", value.request);
  field("status", value.status);
  field("body", value.body);
}

template <class Visitor>
void fields(Visitor& field, LookUp& value) {
  field("request", value.request);
  field("logins", value.logins);
  field("groups", value.groups);
}

template <class Visitor>
void fields(Visitor& field, LookedUp& value) {
  field("request", value.request);
  field("people", value.people);
  field("unknownLogins", value.unknownLogins);
  field("unknownGroups", value.unknownGroups);
}

template <class Visitor>
void fields(Visitor& /*unused*/, Unknown& /*unused*/) {}

}  // namespace giveway::api
