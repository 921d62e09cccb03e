// sbatch, and srun outside a job.
#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <filesystem>
#include <iostream>

#include "cli/client/interrupt.hpp"
#include "cli/client/jobs.hpp"
#include "cli/client/logs.hpp"
#include "cli/client/submission.hpp"
#include "cli/sbatch/batch.hpp"
#include "cli/sbatch/notation.hpp"
#include "cli/sbatch/translation.hpp"
#include "cli/slurm/commands.hpp"
#include "cli/slurm/job_row.hpp"
#include "input/file.hpp"

namespace giveway::cli::slurm {
namespace {

constexpr Duration kWaitForCancellation = std::chrono::seconds{5};

constexpr const char* kNoHeterogeneousJobs = "heterogeneous jobs (:) are not supported";

api::Job translate(const char* program, Request& request, Cluster& cluster, const Arguments& arguments) {
  resolve(request, cluster);
  api::Job job = jobOf(request, thisProcess());
  if (!arguments.has("quiet")) say(fmt::format("{}: warning", program), join(request.warnings, "\n"));
  return job;
}

int forecast(const char* program, Cluster& cluster, const api::Job& wanted) {
  const api::Job job = estimate(cluster, wanted);
  const api::Forecast foreseen = job.status.forecast.value_or(api::Forecast{});
  if (!foreseen.startTime) {
    throw std::runtime_error("allocation failure: " +
                             (job.status.forecast ? "no start can be foreseen" : job.status.message));
  }
  const JobRow row{entryOf(job), &cluster};
  say(program,
      fmt::format("Job {} to start at {} using {} processors on nodes {} in partition {}", row.id(),
                  localTime(*foreseen.startTime), row.resources().cpus, foreseen.nodes, row.partition()));
  if (!foreseen.victims.empty()) say(program, "  Preempts: " + join(foreseen.victims, ","));
  return 0;
}

Batch batchOf(const Arguments& arguments) {
  const Words& operands = arguments.operands;
  if (!operands.empty() && operands.front() == ":") throw InputError(kNoHeterogeneousJobs);
  if (const auto command = arguments.value("wrap")) {
    if (!operands.empty()) throw InputError("--wrap takes the place of a script and its arguments");
    if (!input::isUtf8Text(*command)) throw InputError("--wrap: the command is not UTF-8 text");
    // The command goes in afterwards, so that nothing in it is taken for a directive.
    Batch batch = readBatch({"--wrap", "#!/bin/sh\n"}, "wrap", arguments.options);
    batch.request.spec.script += *command + "\n";
    return batch;
  }
  if (operands.empty()) return readBatch(readScript("-"), "sbatch", arguments.options);
  Batch batch = readBatch(readScript(operands.front()), std::filesystem::path(operands.front()).filename(),
                          arguments.options);
  batch.request.spec.args.assign(operands.begin() + 1, operands.end());
  return batch;
}

int runSbatch(const Arguments& commandLine) {
  Batch batch = batchOf(commandLine);
  const Arguments& arguments = batch.arguments;
  Cluster cluster;
  api::Job job = translate("sbatch", batch.request, cluster, arguments);
  if (arguments.has("test-only")) return forecast("sbatch", cluster, job);
  if (!commandLine.operands.empty())
    job.metadata.annotations[api::kScriptAnnotation] =
        std::filesystem::absolute(commandLine.operands.front());

  {
    const Interrupt interrupt;  // so that it can say what became of the job
    job = submit(cluster, std::move(job), batch.request.inherited, Naming::WithSuffix, interrupt.token());
  }
  say("sbatch", noticeOn(job));
  if (arguments.has("parsable") || !arguments.has("quiet"))
    std::cout << (arguments.has("parsable") ? "" : "Submitted batch job ") << entryOf(job).id() << '\n'
              << std::flush;
  if (Interrupt::happened()) return Interrupt::exitCode();
  return arguments.has("wait") ? exitCodeOf(awaitEnd(cluster, job)) : 0;
}

// The program and its arguments travel as the script's arguments, so no shell ever reads them.
Request stepRequest(const Arguments& arguments) {
  if (contains(arguments.operands, ":")) throw InputError(kNoHeterogeneousJobs);
  if (arguments.operands.empty()) throw InputError("no command given to execute");
  Request request;
  api::JobSpec& spec = request.spec;
  spec.displayName = std::filesystem::path(arguments.operands.front()).filename();
  spec.requeue = false;  // a second attempt would repeat output that was already shown
  for (const Given& given : arguments.options) {
    if (treatmentOf(given.option.name, Reader::Srun).support == Support::Forwarded)
      spec.args.push_back(given.value.empty() ? given.flag() : given.flag() + "=" + given.value);
  }
  applyOptions(arguments.options, Reader::Srun, request);
  spec.args.insert(spec.args.end(), arguments.operands.begin(), arguments.operands.end());
  return request;
}

// Output that is to be streamed needs a file on the node, in a place where any user can make one.
void spoolOutput(api::JobSpec& spec) {
  const std::string stem = "/tmp/giveway-srun-" + randomLetters(16);
  spec.output = stem + ".out";
  spec.error = stem + ".err";
  // The files are private from the start, and the user's own umask is for the tasks.
  spec.script = fmt::format("#!/bin/sh\numask {}\nexec srun \"$@\"\n", std::exchange(spec.umask, "077"));
}

api::Job runToEnd(Cluster& cluster, api::Job job, bool quiet, const std::stop_token& stop) {
  const auto hasBegun = [](const api::Job& seen) { return seen.status.phase != api::Phase::Pending; };
  if (!job.status.jobId && !stop.stop_requested()) say("srun", noticeOn(job));
  job = cluster.await(job, hasBegun, std::chrono::seconds{1}, stop);
  if (!hasBegun(job) && !quiet && !stop.stop_requested()) {
    say("srun",
        fmt::format("job {} queued and waiting for resources\n{}", entryOf(job).id(), job.status.message));
    job = cluster.await(job, hasBegun, {}, stop);
    if (job.status.startTime)
      say("srun", fmt::format("job {} has been allocated resources", entryOf(job).id()));
  }
  const LogStream output{.write = [](const std::string& piece) { std::cout << piece << std::flush; }};
  const LogStream errors{.errors = true, .write = [](const std::string& piece) { std::cerr << piece; }};
  return followLogs(cluster, job, {output, errors}, stop);
}

int runSrun(const Arguments& arguments) {
  Request request = stepRequest(arguments);
  Cluster cluster;
  api::Job job = translate("srun", request, cluster, arguments);
  if (arguments.has("test-only")) return forecast("srun", cluster, job);
  spoolOutput(job.spec);

  const Interrupt interrupt;
  job = submit(cluster, std::move(job), request.inherited, Naming::WithSuffix, interrupt.token());
  if (int waiting = 0;
      isatty(STDIN_FILENO) == 0 && ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0)
    say("srun: warning", "standard input is not passed on to the job, which reads /dev/null");
  const auto leave = [&] {
    try {
      if (!hasEnded(job)) act(cluster, {job}, Action::Cancel);
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(fmt::format("job {0} is not cancelled, so run scancel {0} later: {1}",
                                           entryOf(job).id(), error.what()));
    }
    cluster.await(job, hasEnded, kWaitForCancellation, {});  // until then, the node writes to the files
    unlink(job.spec.output.c_str());                         // in case the node is this machine
    unlink(job.spec.error.c_str());
  };
  try {
    job = runToEnd(cluster, job, arguments.has("quiet"), interrupt.token());
  } catch (const std::exception&) {
    if (cluster.job(job.metadata.space, job.metadata.name)) leave();
    throw;
  }
  leave();
  if (Interrupt::happened()) {
    say("srun", fmt::format("job {} is cancelled", entryOf(job).id()));
    return Interrupt::exitCode();
  }
  if (job.status.phase != api::Phase::Succeeded && job.status.reason != "NonZeroExit")
    say("srun: error", fmt::format("job {}: {}", entryOf(job).id(), job.status.message));
  return exitCodeOf(job);
}

}  // namespace

Command sbatch() {
  return {.synopsis = "[OPTION]... [SCRIPT [ARGUMENT]...]",
          .options = listedOptions(Reader::Sbatch),
          .unlisted = unlistedOptions(Reader::Sbatch),
          .firstOperand = FirstOperand::EndsOptions,
          .run = runSbatch};
}

Command srun() {
  return {.synopsis = "[OPTION]... PROGRAM [ARGUMENT]...",
          .options = listedOptions(Reader::Srun),
          .unlisted = unlistedOptions(Reader::Srun),
          .firstOperand = FirstOperand::EndsOptions,
          .run = runSrun};
}

}  // namespace giveway::cli::slurm
