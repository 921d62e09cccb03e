// The command line of srun inside a job.
#pragma once

#include <optional>
#include <string>

#include "agent/steps/wire.hpp"
#include "text/words.hpp"

namespace giveway::agent::srun {

struct Settings {
  steps::Request request;
  bool label = false;
  bool unbuffered = false;
  bool killOnBadExit = false;
  bool truncates = true;
  std::string input;
  std::string output;
  std::string error;
  std::string name;
  std::string folder;
  std::string exported = "ALL";
  bool quiet = false;
};

// Nothing, after help or the version has been printed. Throws InputError.
std::optional<Settings> parseCommandLine(const Words& words);

}  // namespace giveway::agent::srun
