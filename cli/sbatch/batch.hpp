// A script and a command line together, as sbatch and `giveway submit` take them.
#pragma once

#include <vector>

#include "cli/sbatch/request.hpp"
#include "cli/sbatch/script.hpp"

namespace giveway::cli {

struct Batch {
  Request request;
  Arguments arguments;  // the options from every source, weakest first
};

// The command line wins over SBATCH_* variables, and they over the script. Throws InputError.
Batch readBatch(const Script& script, const std::string& defaultName, const std::vector<Given>& commandLine);

}  // namespace giveway::cli
