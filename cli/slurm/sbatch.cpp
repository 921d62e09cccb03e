// sbatch, and srun outside a job.
#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <filesystem>
#include <iostream>

#include "cli/client/documents.hpp"
#include "cli/client/interrupt.hpp"
#include "cli/client/jobs.hpp"
#include "cli/client/logs.hpp"
#include "cli/client/submission.hpp"
#include "cli/sbatch/batch.hpp"
#include "cli/sbatch/notation.hpp"
#include "cli/sbatch/translation.hpp"
#include "cli/slurm/commands.hpp"
#include "cli/slurm/job_row.hpp"

namespace giveway::cli::slurm {
namespace {

const Option kTestOnly{"test-only", 0, "", "Say when it would start, and submit nothing"};

// These go on to the srun within the job.
const Options kStepOptions{
    {"label", 'l', "", "Put the task's rank before each line"},
    {"kill-on-bad-exit", 'K', "[0|1]", "Stop all tasks when one fails"},
    {"unbuffered", 'u', "", "Pass output on without waiting for whole lines"},
    {"mpi", 0, "none", "No MPI plugin; start MPI programs with mpirun, in a script"},
    {"cpu-bind", 0, "TYPE", "As for a step within a job"},
    {"exact", 0, "", "As for a step within a job"},
    {"overlap", 0, "", "As for a step within a job"},
};

Options joined(Options first, const Options& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Options without(Options options, const Options& unwanted) {
  std::erase_if(options, [&](const Option& option) {
    return std::ranges::count(unwanted, option.name, &Option::name) > 0;
  });
  return options;
}

void refuseHeterogeneous(const Words& operands) {
  if (!operands.empty() && operands.front() == ":")
    throw InputError("heterogeneous jobs (:) are not supported");
}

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
  say(program, fmt::format("Job {} to start at {} using {} processors on nodes (null) in partition {}",
                           row.id(), localTime(*foreseen.startTime), row.resources().cpus, row.partition()));
  if (!foreseen.victims.empty()) say(program, "  Preempts: " + join(foreseen.victims, ","));
  return 0;
}

Batch batchOf(const Arguments& arguments) {
  const Words& operands = arguments.operands;
  refuseHeterogeneous(operands);
  if (const auto command = arguments.value("wrap")) {
    if (!operands.empty()) throw InputError("--wrap takes the place of a script and its arguments");
    if (!isUtf8Text(*command)) throw InputError("--wrap: the command is not UTF-8 text");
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
    job.metadata.annotations[kScriptAnnotation] = std::filesystem::absolute(commandLine.operands.front());

  job = submit(cluster, std::move(job), Naming::WithSuffix);
  if (!job.status.jobId) say("sbatch", absentOperatorNotice(job));
  if (arguments.has("parsable") || !arguments.has("quiet"))
    std::cout << (arguments.has("parsable") ? "" : "Submitted batch job ") << entryOf(job).id() << '\n'
              << std::flush;
  return arguments.has("wait") ? exitCodeOf(awaitEnd(cluster, job)) : 0;
}

// The program and its arguments travel as the script's arguments, so no shell ever reads them.
Request stepRequest(const Arguments& arguments) {
  if (arguments.has("pty")) throw InputError("--pty is not supported: there are no interactive jobs");
  refuseHeterogeneous(arguments.operands);
  if (arguments.operands.empty()) throw InputError("no command given to execute");
  Request request;
  api::JobSpec& spec = request.spec;
  spec.displayName = std::filesystem::path(arguments.operands.front()).filename();
  spec.requeue = false;  // what was streamed cannot be taken back
  applyOptions(arguments.options, request);
  for (const Given& given : arguments.options) {
    if (std::ranges::count(kStepOptions, given.option.name, &Option::name) > 0)
      spec.args.push_back(given.value.empty() ? given.flag() : given.flag() + "=" + given.value);
  }
  spec.args.insert(spec.args.end(), arguments.operands.begin(), arguments.operands.end());
  return request;
}

// Output that is to be streamed needs a file on the node, in a place where any user can make one.
std::vector<LogStream> spoolOutput(api::JobSpec& spec, Words& spoolFiles) {
  const std::string stem = "/tmp/giveway-srun-" + randomLetters(16);
  std::vector<LogStream> streams;
  const auto spool = [&](std::string& file, bool errors, std::ostream& to) {
    file = spoolFiles.emplace_back(stem + (errors ? ".err" : ".out"));
    streams.push_back(
        {.errors = errors, .write = [&to](const std::string& piece) { to << piece << std::flush; }});
  };
  if (spec.output.empty()) {
    spool(spec.output, false, std::cout);
    if (spec.error.empty()) spool(spec.error, true, std::cerr);
  }
  const std::string keepPrivate = spoolFiles.empty() ? "" : "chmod -f 600 " + join(spoolFiles, " ") + "\n";
  spec.script = "#!/bin/sh\n" + keepPrivate + "exec srun \"$@\"\n";
  return streams;
}

api::Job runToEnd(Cluster& cluster, api::Job job, const std::vector<LogStream>& streams, bool quiet,
                  const std::stop_token& stop) {
  const auto hasBegun = [](const api::Job& seen) { return seen.status.phase != api::Phase::Pending; };
  if (!job.status.jobId && !stop.stop_requested()) say("srun", absentOperatorNotice(job));
  job = cluster.await(job, hasBegun, std::chrono::seconds{1}, stop);
  if (!hasBegun(job) && !quiet && !stop.stop_requested()) {
    say("srun",
        fmt::format("job {} queued and waiting for resources\n{}", entryOf(job).id(), job.status.message));
    job = cluster.await(job, hasBegun, {}, stop);
    if (job.status.startTime)
      say("srun", fmt::format("job {} has been allocated resources", entryOf(job).id()));
  }
  return followLogs(cluster, job, streams, stop);
}

int runSrun(const Arguments& arguments) {
  Request request = stepRequest(arguments);
  Cluster cluster;
  api::Job job = translate("srun", request, cluster, arguments);
  if (arguments.has("test-only")) return forecast("srun", cluster, job);
  Words spoolFiles;
  const std::vector<LogStream> streams = spoolOutput(job.spec, spoolFiles);

  const Interrupt interrupt;
  job = submit(cluster, std::move(job), Naming::WithSuffix, interrupt.token());
  if (int waiting = 0;
      isatty(STDIN_FILENO) == 0 && ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0)
    say("srun: warning", "standard input is not passed on to the job, which reads /dev/null");
  const auto leave = [&] {
    if (!api::isFinal(job.status.phase)) act(cluster, job, Action::Cancel);
    for (const std::string& file : spoolFiles) unlink(file.c_str());  // in case the node is this machine
  };
  try {
    job = runToEnd(cluster, job, streams, arguments.has("quiet"), interrupt.token());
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
          .options = joined(jobOptions(), sbatchOwnOptions()),
          .unlisted = without(allJobOptions(), jobOptions()),
          .firstOperand = FirstOperand::EndsOptions,
          .run = runSbatch};
}

Command srun() {
  const Options own{kTestOnly, {"quiet", 'Q', "", "Print only errors and the job's output"}};
  return {.synopsis = "[OPTION]... PROGRAM [ARGUMENT]...",
          .options = joined(joined(without(jobOptions(), {{"array"}, {"requeue"}}), kStepOptions), own),
          .unlisted = joined(without(allJobOptions(), jobOptions()), {{"pty"}}),
          .firstOperand = FirstOperand::EndsOptions,
          .run = runSrun};
}

}  // namespace giveway::cli::slurm
