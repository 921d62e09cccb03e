#pragma once

#include "agent/gpus.hpp"
#include "agent/options.hpp"
#include "agent/run_table.hpp"

namespace giveway::agent {

// What the options declare, else what the machine has, less what is reserved.
Hardware discoverHardware(const Options& options, const Gpus& gpus);

std::string findProgram(const std::string& name);  // on PATH; empty if it is not there

}  // namespace giveway::agent
