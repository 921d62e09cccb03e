// Pools, counted things, scarce nodes and maintenance.
#include "tests/unit/cluster.hpp"

namespace giveway::test {
namespace {

struct Pools : ClusterTest {
  Pools() {
    nodes(2, 4);
    nodes(2, 4, 128, 2);
    for (const char* name : {"n3", "n4"}) node(name, {.pool = "gpu"});
  }
};

TEST_F(Pools, AJobThatNamesNoneGoesToTheDefault) {
  pool("gpu", {.isDefault = true});
  submit(normal("j"));
  submit(normal("named").including({"n2"}));
  EXPECT_EQ(parts("j"), "n3:1");
  EXPECT_EQ(parts("named"), "n2:1");
}

TEST_F(Pools, EachRuleIsNamedAndTheJobStartsOnceItIsLifted) {
  account("lab", {.parent = "default"});
  account("other");
  pool("gpu", {.accounts = {{"default"}}, .tiers = {{"normal"}}, .maxTimeLimit = secs(200), .maxNodes = 1});
  submit(normal("stranger").of("other").gpus(1));
  submit(high("tier").pools({"gpu"}));
  submit(normal("long").pools({"gpu"}).limit(300));
  submit(normal("wide").pools({"gpu"}).tasks(5));
  submit(normal("child").of("lab").pools({"gpu"}).noLimit());
  submit(normal("anywhere").of("other"));
  EXPECT_EQ(why("stranger"), "PoolNotAllowed: Account other may not use the pool gpu.");
  EXPECT_EQ(why("tier"), "PoolNotAllowed: The pool gpu does not take the tier high; it takes: normal.");
  EXPECT_EQ(why("long"), "TimeLimitTooLong: It asks for 5m, but the pool gpu allows at most 3m20s.");
  EXPECT_THAT(why("wide"), HasSubstr("the pool gpu allows a job at most 1 node"));
  EXPECT_EQ(status("child").timeLimit, secs(200));
  EXPECT_EQ(status("child").extendableTo, secs(200));
  EXPECT_EQ(start("anywhere"), 0);
  pool("gpu", {});
  finish();
  for (const char* name : {"stranger", "tier", "long", "wide"})
    EXPECT_EQ(status(name).reason, "Completed") << name;
}

TEST_F(Pools, MemoryThatIsNotStatedIsThatOfThePoolsThatCanHoldTheJob) {
  pool("gpu", {.defaultMemoryPerCpu = gibi(4)});
  submit(normal("gpu").cpus(2).gpus(1));
  submit(normal("any").cpus(2));
  submit(normal("stated").gpus(1).memory(3));
  EXPECT_EQ(status("gpu").resources->memory, gibi(8).count);
  EXPECT_EQ(status("any").resources->memory, gibi(2).count);
  EXPECT_EQ(status("stated").resources->memory, gibi(3).count);
}

using CountedThings = ClusterTest;

TEST_F(CountedThings, ASitesOwnResourceIsCountedOnEachNode) {
  nodes(1, 8);
  addNode({.capacity = {8, gibi(128).count, 0, NamedAmounts({{"scratch", 800}})}});
  submitMany(2, normal("j").extra("scratch", 500));
  submit(normal("huge").extra("scratch", 900));
  EXPECT_EQ(parts("j1"), "n2:1");
  EXPECT_THAT(why("huge"), HasSubstr("900 of scratch"));
  finish();
  EXPECT_EQ(start("j2"), 100);
}

TEST_F(CountedThings, LicencesAreCountedOverTheClusterAndBlockNoOtherJob) {
  account("b");
  license("matlab", 3);
  nodes(2, 8);
  submit(normal("first").nodes(2).licenses("matlab", 2));
  simulation.settle();
  submit(normal("large").licenses("matlab", 3));
  submit(normal("small").licenses("matlab", 1).limit(500));
  submit(normal("none").of("b").limit(500));
  submit(normal("typo").licenses("mathlab", 1));
  submit(normal("greedy").licenses("matlab", 4));
  EXPECT_EQ(why("large"), "Licenses: Waits for licences of matlab, of which the cluster has 3.");
  EXPECT_EQ(why("typo"), "Licenses: There is no License named mathlab.");
  EXPECT_THAT(why("greedy"), HasSubstr("than the 3 that the cluster has"));
  EXPECT_EQ(forecast("large"), 100);
  at(10);
  restart();
  EXPECT_EQ(core().licenseStatus("matlab").used, 2);
  finish();
  EXPECT_THAT((std::vector{start("none"), start("large"), start("small")}), ElementsAre(0, 100, 200));
}

TEST_F(CountedThings, AScavengerGivesItsLicenceUpAndAFrozenJobKeepsIt) {
  account("b");
  license("matlab", 2);
  nodes(1, 8);
  submit(stateful("keeps").licenses("matlab", 1).limit(500));
  submit(scavenger("yields").licenses("matlab", 1).limit(500));
  at(10);
  submitMany(2, high("h").of("b").licenses("matlab", 1));
  finish();
  EXPECT_THAT(victims(), ElementsAre("yields"));
  EXPECT_THAT((std::vector{start("h1"), start("h2")}), ElementsAre(10, 110));
}

TEST_F(CountedThings, EachTypeOfGpuOnANodeIsCountedByItself) {
  addNode({.capacity = {8, gibi(128).count, 3,
                        NamedAmounts({{"gpu:nvidia-a100-80gb", 1}, {"gpu:tesla-t4", 2}})}});
  submit(normal("any").gpus(1).limit(50));
  submit(normal("fast").gpus(1).gpuType("a100"));
  submit(normal("fastToo").gpus(1).gpuType("a100"));
  submit(normal("slow").gpus(1).gpuType("t4"));
  submit(normal("all").gpus(3));
  submit(normal("impossible").gpus(2).gpuType("a100"));
  EXPECT_EQ(status("any").resources->extra, NamedAmounts({{"gpu:tesla-t4", 1}}));
  EXPECT_EQ(status("impossible").reason, "TooLarge");
  finish();
  EXPECT_THAT((std::vector{start("fast"), start("slow"), start("fastToo"), start("all")}),
              ElementsAre(0, 0, 100, 200));
}

TEST(ScarceNodes, AreTakenLastWhateverMakesThemScarce) {
  const std::vector<std::function<void(Cluster&)>> kinds{
      [](Cluster& cluster) { cluster.nodes(1, 4, 128, 2); },
      [](Cluster& cluster) { cluster.nodes(1, 64, 1024, 8); },
      [](Cluster& cluster) { cluster.nodes(1, 8, 1024); },
      [](Cluster& cluster) {
        cluster.addNode({.capacity = {8, gibi(128).count, 0, NamedAmounts({{"fpga", 1}})}});
      },
      [](Cluster& cluster) {
        cluster.nodes(1, 8);
        cluster.label("n1", "ssd", "true");
      }};
  for (std::size_t kind = 0; kind < 2 * kinds.size(); ++kind) {
    Cluster cluster({.mostNodesScanned = kind < kinds.size() ? 256U : 0U});
    kinds[kind % kinds.size()](cluster);
    cluster.nodes(2, 8);
    cluster.submit(normal("one"));
    cluster.submit(normal("spread").tasks(15));
    cluster.submit(normal("last"));
    EXPECT_EQ(cluster.parts("one"), "n2:1") << kind;
    EXPECT_EQ(cluster.parts("spread"), "n2:7 n3:8") << kind;
    EXPECT_EQ(cluster.parts("last"), "n1:1") << kind;
  }
}

TEST(Promises, AreNotKeptOnANodeThatNoLongerMatches) {
  for (const std::size_t scanned : {0U, 256U}) {
    Cluster cluster({.mostNodesScanned = scanned});
    cluster.nodes(2, 4);
    for (const char* node : {"n1", "n2"}) cluster.label(node, "cpu", "new");
    cluster.submit(normal("short").cpus(4).limit(100).including({"n1"}));
    cluster.submit(normal("long").cpus(4).limit(1000).including({"n2"}));
    JobBuilder picky = normal("picky").cpus(4);
    picky.object.spec.nodeSelector = {{"cpu", "new"}};
    cluster.submit(picky);
    cluster.at(50);
    cluster.label("n1", "cpu", "old");
    cluster.finish();
    EXPECT_EQ(cluster.start("picky"), 1000) << scanned;
  }
}

struct ComingMaintenance : ClusterTest {
  ComingMaintenance() { nodes(1, 4); }
  void announce() { reservation("cooling", {.nodes = {"n1"}, .start = moment(3600), .end = moment(9000)}); }
};

TEST_F(ComingMaintenance, AJobThatIsTooLongIsToldWhatWouldFit) {
  announce();
  submitMany(2, normal("j").limit(7200));
  for (const char* name : {"j1", "j2"}) {
    EXPECT_EQ(why(name),
              "Resources: Reservation cooling takes n1 at 1970-01-01T01:00:00Z, before its 2h would be over; "
              "a time limit of 1h would fit.");
  }
  submit(normal("before").cpus(4).limit(600));
  EXPECT_THAT(why("j1"), HasSubstr("a time limit of 50m would fit"));
  submit(normal("j1").limit(3000));
  finish();
  EXPECT_EQ(start("j1"), 600);
}

TEST_F(ComingMaintenance, ItBoundsHowFarARunningJobMayBeExtended) {
  at(600);
  submit(normal("j"));
  submit(scavenger("leaves"));
  EXPECT_EQ(status("j").extendableTo, std::nullopt);
  announce();
  EXPECT_TRUE(core().schedule().changed.contains(idOf("j")));
  EXPECT_EQ(status("j").extendableTo, secs(3000));
  EXPECT_EQ(status("j").extensionBound, "because reservation cooling takes n1 at 1970-01-01T01:00:00Z");
  EXPECT_EQ(status("leaves").extendableTo, std::nullopt);
}

TEST_F(ComingMaintenance, ItNamesTheJobsInItsWayAndParksNone) {
  submit(normal("stays").limit(5000));
  submit(stateful("runsOn").limit(5000));
  submit(scavenger("suspended").limit(5000));
  submit(normal("endsInTime"));
  at(10);
  submit(scavenger("suspended").limit(5000).suspend());
  announce();
  at(4000);
  EXPECT_THAT(core().reservationStatus("cooling").jobsInTheWay,
              ElementsAre("default/stays", "default/runsOn"));
  EXPECT_THAT(core().reservationStatus("cooling").message, StartsWith("2 jobs are in its way"));
  finish();
  EXPECT_EQ(story("runsOn"), "Started 0, Succeeded 5000");
  EXPECT_EQ(story("suspended"), "Started 0, Suspended 10, Preempted 3570");
}

TEST_F(ComingMaintenance, ATiersFallbackClearsTheNode) {
  tier("stateful", [](auto& spec) { spec.fallback = api::Fallback::Requeue; });
  submit(stateful("j").limit(5000));
  at(10);
  announce();
  finish();
  EXPECT_EQ(story("j"), "Started 0, Preempted 3570, Started 9000, Succeeded 14000");
}

}  // namespace
}  // namespace giveway::test
