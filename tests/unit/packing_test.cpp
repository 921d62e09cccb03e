// The binary form of a view.
#include "api/calls.hpp"
#include "tests/unit/cluster.hpp"

namespace giveway::test {
namespace {

struct PackedViews : ClusterTest {
  PackedViews() {
    nodes(2, 4);
    for (const JobBuilder& job : {stateful("frozen").nodes(2).cpus(4), high("running").nodes(2).cpus(4),
                                  normal("waiting").array("0-9").nice(5)}) {
      submit(job);
      at(std::ssize(view.jobs) + 1);
      view.jobs.push_back(job.object);
    }
    for (api::Job& job : view.jobs) job.status = status(job.metadata.name);
    view.jobs.front().spec.script = std::string("a\0b\xc3\xa9", 5);
  }

  api::View view;
};

TEST_F(PackedViews, SayAllThatJsonSays) {
  ASSERT_EQ(view.jobs.front().status.phase, api::Phase::Suspended);
  EXPECT_EQ(api::encode(api::decodeView(api::pack(view))), api::encode(view));
}

TEST_F(PackedViews, AreRefusedWhereverTheyAreCutShort) {
  const std::string whole = api::pack(view);
  for (std::size_t size = 1; size < whole.size(); ++size)
    EXPECT_THROW(api::decodeView(whole.substr(0, size)), InputError) << size;
}

}  // namespace
}  // namespace giveway::test
