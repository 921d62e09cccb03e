// Takes a task down the rungs of policy/ladder.hpp, and follows what its nodes then report.
#pragma once

#include "operator/scheduler/model/model.hpp"

namespace giveway::scheduler {

// A frozen victim goes further down only on what was measured after its freeze, and into swap that is free.
bool canBeTold(const Scene& scene, const Victim& victim);

// Tells a task to give way to another, which has a plan.
void preempt(Model& model, const Victim& victim, const Task& preemptor);

// `cause` is in words, such as "reservation cooling".
void clearNode(Model& model, const Task& victim, const Way& way, const std::string& cause);

void giveWayToPods(Model& model, const Victim& victim, NodeIndex node);

// Once for each run: a plan counts on its tier's fallback to requeue it.
void warnOfFallback(Model& model, const Victim& victim, const Task& preemptor, Time at);

// For a frozen task, or one that is frozen for it with that cause. It announces nothing.
void beginDump(Model& model, const Task& task, const Cause& cause);

void measure(Model& model, const Task& task, std::size_t part, const api::MemoryUse& use);

// Those whose preemptors have gone, be they jobs or pods.
void callOffNeedlessSwaps(Model& model, const std::vector<const Task*>& frozen);

// A node that lacks a mount or a library must not cost a job its work, so a whole dump is tried again.
void failRestore(Model& model, const Task& task);

// For a task that is being dumped.
void confirmDump(Model& model, const Task& task, Bytes size);
void failDump(Model& model, const Task& task, const std::string& why);

}  // namespace giveway::scheduler
