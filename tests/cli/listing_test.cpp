// From jobs to the lines of a listing.
#include <gmock/gmock.h>

#include "api/indices.hpp"
#include "api/json.hpp"
#include "cli/client/documents.hpp"
#include "cli/client/nodes.hpp"
#include "cli/sbatch/notation.hpp"
#include "cli/slurm/job_row.hpp"
#include "cli/slurm/report.hpp"
#include "input/documents.hpp"

namespace giveway::cli::slurm {
namespace {

using namespace std::chrono_literals;
using api::Phase;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

const std::vector<Field<Words>> kFields{
    {{'i', "JobID", "JOBID", -6}, [](const Words& row) { return row[0]; }},
    {{'j', "JobName", "", 7}, [](const Words& row) { return row[1]; }}};
const std::vector<Words> kRows{{"9", "café-crème"}, {"10", "\x1b[m"}};

Arguments flags(const Words& words) { return parseArguments(ruledOptions(), words, FirstOperand::Ordinary); }

template <class Print>
std::string printed(Print print, const Columns& columns, const Words& words = {}) {
  testing::internal::CaptureStdout();
  print(columns, tabulate(kFields, columns, kRows), flags(words));
  return testing::internal::GetCapturedStdout();
}

// Of the indices 10 to 15, 10 has succeeded, 11 has failed and 12 runs.
api::Job arrayUnderWay() {
  api::Job job{.spec = {.workingDir = "/w", .array = api::ArraySpec{"10-15", 1}}};
  job.status = {.jobId = JobId{7}, .phase = Phase::Running, .tier = "normal", .logToken = "own"};
  job.status.array = {.doneBitmap = api::encodeBitmap({true, true}),
                      .failedBitmap = api::encodeBitmap({false, true})};
  job.status.tasks = {{.ordinal = 2, .phase = Phase::Running, .parts = {{"n1", {4, kGibibyte, 0}}}}};
  return job;
}

TEST(Format, PadsAndCutsByCharactersAndEscapesControls) {
  const Columns columns = parseLetterFormat(namesOf(kFields), "<%.3i|%6j>100%%");
  EXPECT_EQ(printed(printFormatted, columns), "<JOB|JobNam>100%\n<  9|café-c>100%\n< 10|\\x1b[m>100%\n");
}

TEST(Format, ByNameTakesWidthsAndSuffixes) {
  const Columns columns = parseNameFormat(namesOf(kFields), "jobid:.3;,JobName:4");
  EXPECT_EQ(printed(printFormatted, columns, {"-n"}), "  9;café\n 10;\\x1b\n");
}

TEST(Format, NamesTheFieldsThatThereAre) {
  EXPECT_THAT([] { parseLetterFormat(namesOf(kFields), "%z"); },
              ThrowsMessage<InputError>(HasSubstr("%i %j")));
  EXPECT_THROW(parseLetterFormat(namesOf(kFields), "%.5"), InputError);
  EXPECT_THAT([] { parseRuledFormat(namesOf(kFields), "Nope"); },
              ThrowsMessage<InputError>(HasSubstr("jobid, jobname")));
}

TEST(RuledTable, MarksWhatItCuts) {
  const Columns columns = parseRuledFormat(namesOf(kFields), "jobid,jobname");
  EXPECT_EQ(printed(printRuled, columns),
            "JOBID  JobName \n------ ------- \n9      café-c+ \n10      \\x1b[m \n");
  EXPECT_EQ(printed(printRuled, columns, {"-nP"}), "9|café-crème\n10|\\x1b[m\n");
  EXPECT_EQ(printed(printRuled, columns, {"-np", "--delimiter=;"}), "9;café-crème;\n10;\\x1b[m;\n");
}

TEST(Order, ComparesNumbersAsNumbers) {
  EXPECT_EQ(sorted(kFields, kRows, "i").front().front(), "9");
  EXPECT_EQ(sorted(kFields, kRows, "-i").front().front(), "10");
}

TEST(Clocks, GrowAsSlurmsDo) {
  EXPECT_THAT((Words{shortClock(5s), shortClock(65min), shortClock(49h), longClock(5min)}),
              ElementsAre("0:05", "1:05:00", "2-01:00:00", "00:05:00"));
}

TEST(Array, HasALineForEachStartedTaskAndOneForTheRest) {
  const api::Job job = arrayUnderWay();
  Words lines;
  for (const Entry& entry : taskEntriesOf(job, Waiting::Together)) {
    const JobRow row{entry};
    lines.push_back(join({row.id(), row.rawId(), row.state().code, row.slurmReason(), row.file("")}, " "));
  }
  EXPECT_THAT(lines, ElementsAre("7_10 7 CD None /w/slurm-7_10.out", "7_11 8 F None /w/slurm-7_11.out",
                                 "7_12 9 R None /w/slurm-7_12.out",
                                 "7_[13-15%1] 10 PD JobArrayTaskLimit /w/slurm-7_%a.out"));
  EXPECT_EQ(taskEntriesOf(job, Waiting::OneByOne).size(), 6U);
}

TEST(Failure, IsToldAsSlurmTellsIt) {
  const auto told = [](const char* reason, int exitCode) {
    const api::Job job{.status = {.phase = Phase::Failed, .reason = reason, .exitCode = exitCode}};
    const JobRow row{entryOf(job)};
    return row.state().name + " " + row.exitStatus();
  };
  EXPECT_EQ(told("NonZeroExit", 130), "FAILED 130:0");
  EXPECT_EQ(told("Signaled", 139), "FAILED 0:11");
  EXPECT_EQ(told("TimeLimit", 143), "TIMEOUT 0:15");
  EXPECT_EQ(told("OutOfMemory", 137), "OUT_OF_MEMORY 0:9");
}

TEST(FrozenJob, HoldsMemoryButNoCpus) {
  api::Job frozen = arrayUnderWay();
  frozen.status.tasks.front().phase = Phase::Suspended;
  api::Loads loads;
  loads.add(arrayUnderWay());
  loads.add(frozen);
  const api::Load load = loads.nodes.at("n1");
  EXPECT_EQ(load.held, (Resources{4, 2 * kGibibyte, 0}));
  EXPECT_EQ(load.frozenTasks, 1);
}

TEST(Yaml, IsReadBackAsTheSameJob) {
  api::Job job{.metadata = {.name = "on"}, .spec = {.script = "#!/bin/sh\n\techo \"a: b\" # c\n"}};
  job.spec.args = {"",     "12", "null",           "yes",    "1e3", "- a", "a: b",
                   "a #b", " x", "two\nlines\n\n", "\x1b[m", "é"};
  const std::string yaml = reformat(manifestOf(job), "yaml");
  EXPECT_EQ(yaml.find('\x1b'), std::string::npos);
  const input::Document read = input::parseDocuments(yaml, "job.yaml").at(0);
  EXPECT_EQ(api::read<api::Job>(read.object, api::UnknownFields::Refuse).spec, job.spec) << yaml;
}

}  // namespace
}  // namespace giveway::cli::slurm
