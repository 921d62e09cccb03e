#include "agent/state/run_store.hpp"

#include <fstream>
#include <sstream>

#include "agent/isolation/enclosure.hpp"
#include "agent/isolation/private_tmp.hpp"

namespace giveway::agent {
namespace {

template <class Record>
std::optional<Record> readIfWhole(const Path& file) {
  try {
    return fromJson<Record>(readFileIfAny(file).value_or(""));
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace

std::vector<FoundRun> storedRuns(const StateFolder& state) {
  std::vector<FoundRun> runs;
  for (const auto& entry : std::filesystem::directory_iterator(state.runs())) {
    std::istringstream name(entry.path().filename());
    api::RunKey key;
    char dot = 0;
    if (!(std::getline(name, key.jobUid, '.') >> key.ordinal >> dot >> key.attempt)) continue;
    name >> dot >> key.restores;  // only a run that was restored has this
    const RunFolder folder{entry.path()};
    runs.push_back(
        {readIfWhole<Launch>(folder.launch()).value_or(Launch{key, {.parts = {{}}}}), storedStatus(folder)});
    runs.back().fate = readIfWhole<api::Fate>(folder.fate());
  }
  return runs;
}

Status storedStatus(const RunFolder& folder) {
  return readIfWhole<Status>(folder.status()).value_or(Status{});
}

std::vector<api::Step> storedSteps(const RunFolder& folder, std::int64_t& offset) {
  std::vector<api::Step> steps;
  std::ifstream file(folder.steps());
  file.seekg(offset);
  for (std::string line; std::getline(file, line) && !file.eof();) {
    offset += std::ssize(line) + 1;
    try {
      steps.push_back(fromJson<api::Step>(line));
    } catch (const InputError&) {
      continue;  // a full disk has torn it
    }
  }
  return steps;
}

// After a reboot the run is gone, and its process ids may belong to other processes.
bool killOrphans(const FoundRun& run) {
  if (run.launch.site.bootId != bootId()) return true;
  const auto enclosure = enclosureOf(run.launch, run.status.supervisor);
  enclosure->kill();
  return enclosure->isEmpty();
}

void eraseRun(const StateFolder& state, const FoundRun& run) {
  enclosureOf(run.launch, 0)->remove();
  removePrivateTmp(state.run(run.launch.key));
  std::error_code ignored;
  if (!run.launch.site.spoolFolder.empty())
    std::filesystem::remove_all(SpoolFolder{run.launch.site.spoolFolder}.job(run.launch.key), ignored);
  std::filesystem::remove_all(state.run(run.launch.key).path, ignored);
}

}  // namespace giveway::agent
