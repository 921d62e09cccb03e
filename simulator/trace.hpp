// Logs in the Standard Workload Format, and their replay.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "simulator/simulation.hpp"

namespace giveway::simulator {

struct Machine {
  int nodes = 1;
  int cpus = 1;  // on each
};

struct TraceJob {
  std::int64_t number = 0;
  Time submitted;
  Duration runtime{};  // cut to the limit
  Duration limit{};
  int processors = 1;
  std::size_t line = 0;    // orders jobs that were submitted together
  std::int64_t user = -1;  // -1 if the trace does not say, like the next
  std::int64_t group = -1;
};

struct Trace {
  std::vector<TraceJob> jobs;  // in order of submission
  std::size_t skipped = 0;     // with no size, run time or requested time, or wider than the machine
};

// Plain or gzip. Throws an InputError that lists bad lines by number.
Trace readTrace(const std::string& path, const Machine& machine);

struct Replay {
  Machine machine;
  bool opportunistic = false;
  bool fairShare = false;  // each group is an account, with its users as members; otherwise all are one user
};

// All jobs are in one tier, and a processor is one CPU on any node.
void replay(Simulation& simulation, const Trace& trace, const Replay& how,
            const std::function<void(std::size_t submitted)>& onProgress);

}  // namespace giveway::simulator
