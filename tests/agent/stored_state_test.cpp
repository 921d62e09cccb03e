// Nothing that a release has stored is lost in reading. tests/e2e/api/test_stored_state.py goes on from it.
#include <set>

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "agent/state/run_store.hpp"
#include "api/json.hpp"

namespace giveway::agent {
namespace {

using nlohmann::json;

std::vector<Path> releases() {
  std::vector<Path> found;
  for (const auto& entry : std::filesystem::directory_iterator(GIVEWAY_FIXTURES)) {
    if (entry.is_directory()) found.push_back(entry.path());
  }
  return found;
}

// A later release may write more.
void expectKept(const json& stored, const std::string& rewritten) {
  for (const json& change : json::diff(stored, json::parse(rewritten)))
    EXPECT_EQ(change["op"], "add") << change;
}

template <class Object>
void open(const json& stored) {
  const auto object = api::read<Object>(json{{"metadata", {{"name", "any"}}},
                                             {"spec", stored["spec"]},
                                             {"status", stored.value("status", json::object())}},
                                        api::UnknownFields::Refuse);
  expectKept(stored.value("status", json::object()), api::write(object.status));
  EXPECT_EQ(api::read<Object>(stored).metadata.uid, stored["metadata"].value("uid", "none"));
}

class StoredState : public testing::TestWithParam<Path> {};

TEST_P(StoredState, ObjectsOfAllFiveKindsOpenWhole) {
  const std::map<std::string, void (*)(const json&)> readers{{"PreemptibleJob", open<api::Job>},
                                                             {"JobTier", open<api::Tier>},
                                                             {"Account", open<api::Account>},
                                                             {"ComputeNode", open<api::Node>},
                                                             {"Reservation", open<api::Reservation>}};
  std::set<std::string> kinds;
  for (const json& stored : json::parse(readFile(GetParam() / "objects.json"))) {
    SCOPED_TRACE(stored["metadata"]["name"].dump());
    readers.at (*kinds.insert(stored["kind"].get<std::string>()).first)(stored);
  }
  EXPECT_EQ(kinds.size(), readers.size());
}

TEST_P(StoredState, AnAgentsFolderOpensWhole) {
  const StateFolder state{GetParam() / "agent"};
  std::map<std::string, api::RunPhase> phases;
  for (const FoundRun& run : storedRuns(state)) {
    const RunFolder folder = state.run(run.launch.key);
    expectKept(json::parse(readFile(folder.launch())), toJson(run.launch));
    expectKept(json::parse(readFile(folder.status())), toJson(run.status));
    phases[run.launch.spec.job.name] = run.status.state.phase;
  }
  using enum api::RunPhase;
  EXPECT_EQ(phases, (decltype(phases){
                        {"array", Running}, {"ended", Ended}, {"frozen", Frozen}, {"running", Running}}));
  const std::string ledger = readFile(state.ledger());
  expectKept(json::parse(ledger), toJson(fromJson<Ledger>(ledger)));
}

INSTANTIATE_TEST_SUITE_P(Releases, StoredState, testing::ValuesIn(releases()), [](const auto& release) {
  std::string name = release.param.filename();
  std::ranges::replace(name, '.', '_');
  return name;
});

}  // namespace
}  // namespace giveway::agent
