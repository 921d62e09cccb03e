// How news of an attempt changes its record. News may come twice, late, and from several nodes.
#pragma once

#include "api/records.hpp"

namespace giveway::history {

// Orders the states of one attempt. Time alone will not do: after a restore of etcd, an operator may date a
// state that was long overtaken, and a node that tells why it has stopped a run does not tell since when.
using Progress = std::tuple<int, bool, Time>;
Progress progressOf(const api::TaskRecord& task);

bool haveAllPartsReported(const api::Attempt& attempt);
void merge(std::optional<api::Attempt>& record, const api::Attempt& news);
std::vector<api::PartUse> guessedUsesOf(const api::Attempt& open, Time end);

}  // namespace giveway::history
