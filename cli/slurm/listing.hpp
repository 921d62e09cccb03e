// The jobs that the options of Slurm's commands choose.
#pragma once

#include <vector>

#include "cli/slurm/job_row.hpp"

namespace giveway::cli::slurm {

// A job is chosen if it matches something in every list that is not empty.
struct Selection {
  Words jobs;
  Words users;
  Words names;
  Words states;
  Words partitions;
  Words tiers;
  Words accounts;
  Words nodes;
};

// Holds the jobs that its rows point into.
class Listing {
 public:
  // Throws InputError for a state that Slurm does not know.
  Listing(Cluster& cluster, Selection selection, Waiting waiting);
  Listing(const Listing&) = delete;
  Listing& operator=(const Listing&) = delete;

  const std::vector<JobRow>& rows() const { return rows_; }
  bool foundAnyJob() const { return foundAnyJob_; }  // of those asked for by id, whatever the other lists say

 private:
  std::vector<api::Job> jobs_;
  std::vector<JobRow> rows_;
  bool foundAnyJob_ = false;
};

void requireKnownStates(const Words& states);  // in capitals

// A login or a uid stands for that user's namespace.
Words namespacesOf(Words users, Cluster& cluster);

}  // namespace giveway::cli::slurm
