// A batch script and its #SBATCH lines.
#pragma once

#include <string>
#include <vector>

#include "options/arguments.hpp"

namespace giveway::cli {

struct Script {
  std::string name;  // for messages
  std::string text;
};

// "-" is standard input. The text comes without a byte-order mark, and with Unix line ends.
Script readScript(const std::string& path);

// Throws InputError naming the line. `otherSchedulers` says whether #PBS and #BSUB lines may be passed over.
enum class OtherSchedulers { Refuse, Ignore };
std::vector<Given> directivesIn(const Script& script, const Options& known, OtherSchedulers otherSchedulers,
                                Words& warnings);

}  // namespace giveway::cli
