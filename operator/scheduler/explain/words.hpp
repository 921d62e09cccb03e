// The reason and the sentence for each cause. Nothing else in the core makes a job's message.
#pragma once

#include <string>

#include "operator/scheduler/model/job.hpp"

namespace giveway::scheduler {

Reason reasonOf(const Cause& cause);
std::string wordsFor(const Cause& cause, const Job& job);

inline Verdict verdictOf(api::Phase next, const Cause& cause, const Job& job) {
  return {next, reasonOf(cause), wordsFor(cause, job)};
}

}  // namespace giveway::scheduler
