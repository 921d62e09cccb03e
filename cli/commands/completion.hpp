// Shell completion. The shell's script only passes the words on to `giveway __complete`.
#pragma once

#include <map>
#include <string>

#include "text/words.hpp"

namespace giveway::cli {

struct Subcommand {
  Words flags;
  Words flagsWithValues;
  std::string operand;  // the name of its first one, such as JOB
};
using Grammar = std::map<std::string, Subcommand>;

std::string completionScript(const std::string& shell);

// The last word is the one being typed. Prints a line for each candidate, and then kubectl's directive: ":0"
// if files are wanted, else ":4".
void complete(const Grammar& grammar, Words words);

}  // namespace giveway::cli
