#include "agent/supervisor/hooks.hpp"

#include <fmt/format.h>
#include <csignal>

#include "agent/supervisor/program.hpp"
#include "api/hostlist.hpp"

namespace giveway::agent {
namespace {

Environment hookEnvironment(const Launch& launch, const User& user) {
  const api::RunSpec& run = launch.spec;
  std::vector<std::string> nodes;
  nodes.reserve(run.parts.size());
  for (const api::Part& part : run.parts) nodes.push_back(part.node);
  Environment variables{{"PATH", kDefaultPath},
                        {"GIVEWAY_JOB_UID", launch.key.jobUid},
                        {"GIVEWAY_NODE_NAME", run.part().node},
                        {"SLURMD_NODENAME", run.part().node},
                        {"SLURM_JOB_ID", std::to_string(number(run.jobId))},
                        {"SLURM_JOB_USER", user.name},
                        {"SLURM_JOB_UID", std::to_string(user.owner.uid)},
                        {"SLURM_JOB_GID", std::to_string(user.owner.gid)},
                        {"SLURM_JOB_ACCOUNT", run.owner.account},
                        {"SLURM_JOB_PARTITION", run.pool},
                        {"SLURM_JOB_NODELIST", api::compressHostlist(nodes)}};
  if (launch.gpus.empty()) return variables;
  variables["SLURM_JOB_GPUS"] = variables["CUDA_VISIBLE_DEVICES"] =
      fmt::format("{}", fmt::join(launch.gpus, ","));
  if (!launch.gpuUuids.empty())
    variables["CUDA_VISIBLE_DEVICES"] = fmt::format("{}", fmt::join(launch.gpuUuids, ","));
  return variables;
}

}  // namespace

void Hooks::runProlog(const User& user, const Done& done) {
  run("prolog", launch_.site.prolog, user, std::nullopt, done);
}

void Hooks::runEpilog(const User& user, const api::Outcome& outcome, const Done& done) {
  run("epilog", launch_.site.epilog, user, outcome.exitCode, done);
}

void Hooks::run(const std::string& role, const SiteProgram& program, const User& user,
                std::optional<int> exitCode, const Done& done) {
  if (program.path.empty()) return done("");
  const auto end = [this, role, done](const std::string& how) {
    process_ = 0;
    done(how.empty() ? "" : transcript_->complaint("the " + role, how));
  };
  const auto body = [&] {
    if (spaces_) spaces_->leave();
    Program hook{{program.path}, hookEnvironment(launch_, user), "/"};
    hook.environment["SLURM_SCRIPT_CONTEXT"] = role + "_slurmd";
    if (exitCode) hook.environment["GIVEWAY_EXIT_CODE"] = std::to_string(*exitCode);
    execute(hook);
  };
  const auto onExit = [this, end](const Exit& exit) {
    timer_.cancel();
    end(!exit.failure.empty() ? "failed: " + exit.failure : exit.code != 0 ? exit.describe() : "");
  };
  try {
    const int output = transcript_.emplace().descriptor();
    process_ = children_.start(user, {.streams = {0, output, output},
                                      .body = body,
                                      .onExit = onExit,
                                      .staysRoot = true,
                                      .leadsSession = true,
                                      .staysOutside = true});
  } catch (const std::system_error& error) {
    return done("the " + role + " could not be started: " + error.what());
  }
  timer_.after(program.timeout, [this, end, timeout = program.timeout] {
    ::killpg(process_, SIGKILL);
    children_.disown(process_);
    end("did not finish within " + formatDuration(timeout));
  });
}

}  // namespace giveway::agent
