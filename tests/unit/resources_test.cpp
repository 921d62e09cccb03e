// Kinds of resource beyond the three common ones go by name, and the core counts them like those.
#include "api/abilities.hpp"
#include "operator/scheduler/model/accounts.hpp"
#include "tests/unit/cluster.hpp"

namespace giveway::test {
namespace {

Resources withScratch(std::int64_t cpus, std::int64_t scratch) {
  return {cpus, 0, 0, NamedAmounts({{"scratch", scratch}})};
}

TEST(NamedResources, AddUpAndVanishAtZero) {
  EXPECT_EQ(withScratch(1, 30) * 2 + Resources{2}, withScratch(4, 60));
  EXPECT_EQ(withScratch(4, 30) - withScratch(1, 30), Resources{3});
  EXPECT_EQ(withScratch(4, 30).cappedAt(withScratch(8, 10)), withScratch(4, 10));
  EXPECT_EQ(describe(withScratch(2, 30)), "2 CPUs, 0 and 30 of scratch");
}

TEST(NamedResources, MustFitLikeAnyOther) {
  EXPECT_TRUE(withScratch(1, 30).fitsIn(withScratch(1, 30)));
  EXPECT_FALSE(withScratch(1, 30).fitsIn(Resources{8}));
  EXPECT_FALSE(Resources{1}.fitsIn(withScratch(8, -1)));
  const scheduler::Shape shape{.mostPerNode = 8, .perSlot = withScratch(1, 30)};
  EXPECT_EQ(shape.slotsIn(withScratch(8, 100), withScratch(8, 100)), 3);
}

TEST(Quota, CountsOnlyWhatItNamesAndWhatIsAskedFor) {
  using scheduler::Amounts;
  const scheduler::Quota quota = *scheduler::Quota::of(api::Bounds{.gpus = 4});
  EXPECT_TRUE(quota.covers({1000, 1000, 4, 1}));
  EXPECT_EQ(quota.excessOf({1000, 0, 6, 3}, {1, 0, 1, 1}), (Amounts{0, 0, 2, 0}));
  EXPECT_EQ(quota.excessOf({1000, 0, 6, 3}, {1, 0, 0, 1}), Amounts{});
}

using Abilities = ClusterTest;

TEST_F(Abilities, AJobWithAnImageWaitsForANodeThatCanRunIt) {
  api::Node node{
      {.name = "n1"}, {}, {.ready = true, .capacity = {8, gibi(8).count}, .abilities = {api::kRunsImages}}};
  simulation.apply(node);
  core().set(node);
  JobBuilder file = normal("file");
  JobBuilder tag = normal("tag");
  file.object.spec.image = "/images/a.sif";
  tag.object.spec.image = "docker://a:1";
  submit(file);
  submit(tag);
  EXPECT_EQ(start("file"), 0);
  EXPECT_THAT(why("tag"), StartsWith("NodesUnavailable: No node matches its image"));
}

}  // namespace
}  // namespace giveway::test
