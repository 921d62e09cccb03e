// A job's output, fetched through the operator, so that no file system need be shared with the nodes.
#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "cli/client/cluster.hpp"

namespace giveway::cli {

struct LogStream {
  std::optional<int> index;  // of an array's task
  std::optional<int> rank;   // of a node; without it, every node that has a file
  int attempt = 0;           // an earlier one
  bool errors = false;       // the file for standard error
  // Gets an empty piece each time that the end of the file is reached.
  std::function<void(const std::string& piece)> write;
};

void copyLog(Cluster& cluster, const api::Job& job, LogStream stream);

// Goes on until the job, or the task, has ended and all is copied. Returns the job as it then is.
api::Job followLogs(Cluster& cluster, api::Job job, const std::vector<LogStream>& streams,
                    const std::stop_token& stop);

}  // namespace giveway::cli
