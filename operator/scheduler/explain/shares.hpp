// The tree of accounts and the order of the queue, in figures.
#pragma once

#include <vector>

#include "api/shares.hpp"
#include "operator/scheduler/model/model.hpp"

namespace giveway::scheduler {

std::vector<api::TreeRow> treeOf(const Model& model);
std::vector<api::Precedence> precedencesOf(const Model& model,
                                           const std::vector<JobId>& jobs);  // those that wait

}  // namespace giveway::scheduler
