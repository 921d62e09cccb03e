// How news of an attempt changes its record. News may come twice, late, and from several nodes.
#pragma once

#include "api/records.hpp"

namespace giveway::history {

void merge(std::optional<api::Attempt>& record, const api::Attempt& news);
std::vector<api::PartUse> guessedUsesOf(const api::Attempt& open, Time end);

}  // namespace giveway::history
