// The jobs that the options of Slurm's commands choose.
#pragma once

#include <functional>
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

// The jobs that a row points into live only for the call. With `outlined`, they may lack what others cannot
// see. Returns whether any job was found of those asked for by id, whatever the other lists say. Throws
// InputError for a state that Slurm does not know.
bool listInPages(Cluster& cluster, const Selection& selection, Waiting waiting, bool outlined,
                 const std::function<void(std::vector<JobRow>)>& onRows);

// The same all at once. It holds the jobs that its rows point into.
class Listing {
 public:
  Listing(Cluster& cluster, const Selection& selection, Waiting waiting);
  Listing(const Listing&) = delete;
  Listing& operator=(const Listing&) = delete;

  const std::vector<JobRow>& rows() const { return rows_; }
  bool foundAnyJob() const { return foundAnyJob_; }

 private:
  std::vector<std::vector<api::Job>> pages_;
  std::vector<JobRow> rows_;
  bool foundAnyJob_ = false;
};

void requireKnownStates(const Words& states);  // in capitals

// A login or a uid stands for that user's namespace.
Words namespacesOf(Words users, Cluster& cluster);

}  // namespace giveway::cli::slurm
