// submit and estimate.
#include <fmt/core.h>

#include <filesystem>
#include <iostream>

#include "api/json.hpp"
#include "cli/client/documents.hpp"
#include "cli/client/entries.hpp"
#include "cli/client/submission.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/style.hpp"
#include "cli/sbatch/batch.hpp"
#include "cli/sbatch/translation.hpp"
#include "manifest/job_file.hpp"
#include "text/terminal.hpp"

namespace giveway::cli {
namespace {

struct Draft {
  api::Job job;
  Naming naming = Naming::WithSuffix;
  bool wait = false;
  bool onlyForecast = false;
  api::Variables inherited;
};

Draft draftOfManifest(const Common& common, const SubmitOptions& options) {
  if (!options.arguments.empty() || !options.sbatchOptions.empty())
    throw InputError(options.file + " is a manifest, which takes neither arguments nor sbatch options");
  api::Job job = manifest::readJob(options.file);
  const std::string& named = common.access.space;
  if (!named.empty() && !job.metadata.space.empty() && named != job.metadata.space)
    throw InputError(
        fmt::format("{} names the namespace {}, not {}", options.file, job.metadata.space, named));
  job.metadata.uid.clear();  // of the job that the file was saved from
  job.metadata.resourceVersion.clear();
  return {.job = job, .naming = Naming::AsGiven, .wait = options.wait};
}

// `cluster` is null in a dry run.
Draft draftOf(const Common& common, const SubmitOptions& options, Cluster* cluster) {
  const std::filesystem::path path(options.file);
  if (contains({".yaml", ".yml", ".json"}, lowercase(path.extension())))
    return draftOfManifest(common, options);
  const Script file = readScript(options.file);

  const Arguments commandLine =
      parseArguments(knownOptions(Reader::Sbatch), options.sbatchOptions, FirstOperand::Ordinary);
  if (!commandLine.operands.empty() || commandLine.has("wrap"))
    throw InputError("--sbatch takes one option that describes the job, such as --sbatch=--time=10");
  Batch batch =
      readBatch(file, options.file == "-" ? "sbatch" : path.filename().string(), commandLine.options);
  Request& request = batch.request;
  request.spec.args = options.arguments;
  if (cluster != nullptr) {
    resolve(request, *cluster);
  } else {
    resolveOffline(request);
  }
  Draft draft{.job = jobOf(request, thisProcess()),
              .wait = options.wait || batch.arguments.has("wait"),
              .onlyForecast = batch.arguments.has("test-only")};
  draft.inherited = std::move(request.inherited);
  if (cluster == nullptr && !draft.inherited.empty())
    request.warnings.emplace_back(
        "your environment is left out; name the variables that belong in the manifest with --export");
  say("giveway: warning", join(request.warnings, "\n"));
  return draft;
}

Words describeForecast(Cluster& cluster, const api::Job& job) {
  const Entry entry = entryOf(job);
  const api::Forecast& forecast = *job.status.forecast;
  const Duration limit = timeLimitOf(cluster, job);
  Words sentences{fmt::format("{} {} for up to {}, in the tier {}.",
                              job.spec.array ? "Each task asks for" : "It asks for",
                              describe(entry.resources()), formatDuration(limit), entry.tier()),
                  forecast.startTime
                      ? fmt::format("Submitted now, it would start {}.", momentAhead(*forecast.startTime))
                      : "No start can be foreseen for it.",
                  forecast.victims.empty() ? "It would preempt nobody."
                                           : "It would preempt " + join(forecast.victims, ", ") + "."};
  if (const api::Account* account = cluster.accountNamed(job.account());
      account != nullptr && forecast.priorityAfter) {
    const std::string before = fmt::format("{:.2f}", account->status.fairShare);
    const std::string after = fmt::format("{:.2f}", *forecast.priorityAfter);
    sentences.push_back(fmt::format("The fair share of the account {} would {} {}.", account->metadata.name,
                                    before == after ? "stay at" : "go from " + before + " to", after));
  }
  if (forecast.withinBudget == false)
    sentences.emplace_back("What is left of the account's budget would not cover it.");
  return sentences;
}

int showForecast(const Common& common, Cluster& cluster, const api::Job& wanted) {
  const api::Job job = estimate(cluster, wanted);
  if (!job.status.forecast) throw InputError("there is no forecast for this job. " + job.status.message);
  if (isDocumentFormat(common.output)) {
    std::cout << reformat(api::write(*job.status.forecast), common.output);
  } else {
    for (const std::string& sentence : describeForecast(cluster, job))
      std::cout << printable(sentence) << '\n';
  }
  return 0;
}

}  // namespace

int submitFile(const Common& common, const SubmitOptions& options) {
  if (options.dryRun) {
    api::Job job = draftOf(common, options, nullptr).job;
    job.metadata.space = valueOr(job.metadata.space, common.access.space);
    std::cout << reformat(manifestOf(job), valueOr(common.output, "yaml"));
    return 0;
  }
  Cluster cluster(common.access);
  Draft draft = draftOf(common, options, &cluster);
  if (draft.onlyForecast) return showForecast(common, cluster, draft.job);
  const api::Job job = submit(cluster, draft.job, draft.inherited, draft.naming);
  say(kProgram, noticeOn(job));
  if (isDocumentFormat(common.output)) {
    std::cout << reformat(documentOf(job), common.output);
  } else {
    std::cout << "job " << printable(label(job)) << " submitted"
              << (job.status.jobId ? " as " + job.metadata.qualifiedName() : "") << '\n';
  }
  if (!draft.wait) return 0;
  std::cout.flush();
  const api::Job ended = awaitEnd(cluster, job);
  if (exitCodeOf(ended) != 0) say(kProgram, fmt::format("job {}: {}", label(ended), ended.status.message));
  return exitCodeOf(ended);
}

int estimateFile(const Common& common, const SubmitOptions& options) {
  Cluster cluster(common.access);
  return showForecast(common, cluster, draftOf(common, options, &cluster).job);
}

}  // namespace giveway::cli
