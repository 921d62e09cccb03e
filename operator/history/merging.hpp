// How news of an attempt changes its record. News may come twice, late, and from several nodes.
#pragma once

#include "api/records.hpp"

namespace giveway::history {

// Orders the states of one attempt. Time alone will not do: after a restore of etcd, an operator may date a
// state that a later return from the dump had long overtaken.
std::pair<int, Time> progressOf(const api::TaskRecord& task);

void merge(std::optional<api::Attempt>& record, const api::Attempt& news);
std::vector<api::PartUse> guessedUsesOf(const api::Attempt& open, Time end);

}  // namespace giveway::history
