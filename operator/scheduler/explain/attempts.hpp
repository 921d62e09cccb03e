// Records for the history, as far as a job's object tells them.
#pragma once

#include "api/records.hpp"

namespace giveway::scheduler {

// Of a task that has not started. `index` is its array's.
api::Attempt attemptOf(const api::Job& job, int ordinal, std::optional<int> index);
api::Attempt attemptOf(const api::Job& job, const api::TaskRecord& task, std::optional<int> index);

}  // namespace giveway::scheduler
