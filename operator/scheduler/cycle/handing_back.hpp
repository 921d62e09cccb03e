// A node may thaw a victim by itself when its preemptor ends. That is safe where the preemptor's room alone
// is enough for it, because nobody can have been given that room before the node has said that it is free.
#pragma once

#include "operator/scheduler/placement/planner.hpp"

namespace giveway::scheduler {

// The preemptor whose end would thaw this task, if nothing else is likely to want the room first.
const Task* handsBackTo(const Model& model, const Task& frozen);

// Its node has thawed it. If it should have stayed frozen after all, it holds its room until it is again.
void takeUpThaw(Model& model, Planner& planner, const Task& frozen);

}  // namespace giveway::scheduler
