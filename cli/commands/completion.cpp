#include "cli/commands/completion.hpp"

#include <iostream>

#include "cli/client/cluster.hpp"

namespace giveway::cli {
namespace {

constexpr const char* kBash = R"sh(_giveway() {
  local line words
  # Bash's own words are split at = and :, so the line is split anew.
  read -ra words <<<"${COMP_LINE:0:COMP_POINT}"
  [[ ${COMP_LINE:COMP_POINT-1:1} != ' ' ]] || words+=('')
  COMPREPLY=()
  while IFS= read -r line; do
    case $line in
      :0) compopt -o default 2>/dev/null ;;
      :*) ;;
      *) COMPREPLY+=("$line") ;;
    esac
  done < <(giveway __complete "${words[@]:1}" 2>/dev/null)
}
complete -F _giveway giveway
)sh";

constexpr const char* kZsh = R"sh(#compdef giveway
_giveway() {
  local -a lines
  lines=("${(@f)$(giveway __complete "${(@)words[2,CURRENT]}" 2>/dev/null)}")
  if [[ ${lines[-1]} == :0 ]]; then _files; else compadd -- "${(@)lines[1,-2]}"; fi
}
compdef _giveway giveway
)sh";

constexpr const char* kFish = R"sh(function __giveway_complete
  set -l current (commandline -ct)
  set -l words (commandline -opc)
  set -l lines (giveway __complete $words[2..] "$current" 2>/dev/null)
  if test "$lines[-1]" = :0
    __fish_complete_path "$current"
  else
    string match -v -r '^:' -- $lines
  end
end
complete -c giveway -f -a '(__giveway_complete)'
)sh";

// The value of the last of these flags.
std::string valueOf(const Words& words, const Words& flags) {
  std::string value;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const auto equals = word->find('=');
    if (!contains(flags, word->substr(0, equals))) continue;
    if (equals != std::string::npos) {
      value = word->substr(equals + 1);
    } else if (word + 1 != words.end()) {
      value = *(word + 1);
    }
  }
  return value;
}

// Only ids and objects' names are offered: a name as typed could hold anything that a shell acts on.
Words objectsIn(const Words& words, const std::string& operand, bool endedToo) {
  Cluster cluster({valueOf(words, {"--kubeconfig"}), valueOf(words, {"--context"}),
                   valueOf(words, {"-n", "--namespace"})});
  Words names;
  if (operand == "NODE") {
    for (const api::Node& node : cluster.nodes()) names.push_back(node.metadata.name);
    return names;
  }
  for (const api::Job& job : cluster.jobs({.space = cluster.space()}).jobs) {
    if (api::isFinal(job.status.phase) && !endedToo) continue;
    if (job.status.jobId) names.push_back(std::to_string(number(*job.status.jobId)));
    names.push_back(job.metadata.name);
  }
  return names;
}

// Nothing, if a file is wanted.
std::optional<Words> candidates(const Grammar& grammar, const Words& words, const std::string& typed) {
  const std::string previous = words.empty() ? "" : words.back();
  if (contains({"--kubeconfig", "-f", "--filename", "--swf", "--html"}, previous) && !contains(words, "logs"))
    return std::nullopt;
  if (contains({"-n", "--namespace", "--context"}, previous)) return Words{};
  const auto name =
      std::ranges::find_if(words, [&](const std::string& word) { return grammar.contains(word); });
  if (name == words.end()) {
    Words names;
    for (const auto& [each, subcommand] : grammar) names.push_back(each);
    return names;
  }
  const Subcommand& subcommand = grammar.at(*name);
  if (contains({"-o", "--output"}, previous)) {
    if (*name == "simulate") return Words{"text", "json"};
    return subcommand.operand == "FILE" ? Words{"json", "yaml"} : Words{"wide", "json", "yaml"};
  }
  if (contains(subcommand.flagsWithValues, previous)) return Words{};
  if (typed.starts_with('-')) return subcommand.flags;
  if (subcommand.operand == "FILE") return std::nullopt;
  if (subcommand.operand == "SHELL") return Words{"bash", "fish", "zsh"};
  if (subcommand.operand.empty()) return Words{};
  return objectsIn(words, subcommand.operand, *name == "logs" || *name == "why");
}

}  // namespace

std::string completionScript(const std::string& shell) {
  return shell == "bash" ? kBash : shell == "zsh" ? kZsh : kFish;
}

void complete(const Grammar& grammar, Words words) {
  const std::string typed = words.empty() ? "" : words.back();
  if (!words.empty()) words.pop_back();
  const std::optional<Words> found = candidates(grammar, words, typed);
  for (const std::string& candidate : found.value_or(Words{})) {
    if (candidate.starts_with(typed)) std::cout << candidate << '\n';
  }
  std::cout << (found ? ":4\n" : ":0\n");
}

}  // namespace giveway::cli
