// The command line of srun inside a job.
#pragma once

#include <optional>
#include <string>

#include "agent/steps/wire.hpp"

namespace giveway::agent::srun {

struct Options {
  steps::Request request;
  bool label = false;
  bool unbuffered = false;
  bool killOnBadExit = false;
  bool truncates = true;
  std::string input;
  std::string output;
  std::string error;
};

// Nothing, after help or the version has been printed. Throws std::runtime_error.
std::optional<Options> parseOptions(int count, char** arguments);

std::string variable(const char* name, const std::string& otherwise = "");  // of the environment
void say(const std::string& text);                                          // one line on standard error

}  // namespace giveway::agent::srun
