// The records that sacct's options choose: the history's, and one for whatever waits.
#pragma once

#include "cli/slurm/listing.hpp"

namespace giveway::cli::slurm {

struct RecordChoice {
  Selection selection;
  Time from;
  std::optional<Time> until;
  bool steps = false;
  bool earlierAttempts = false;
};

struct Records {
  std::vector<api::Attempt> attempts;  // by task
  std::string lack;                    // if the history is away, and so they come from the objects alone
};

Records recordsFor(Cluster& cluster, RecordChoice choice);

std::string idOf(const api::Attempt& attempt);  // 17, 17_3 or 17_[4-9]
State stateOf(const api::Attempt& attempt);

}  // namespace giveway::cli::slurm
