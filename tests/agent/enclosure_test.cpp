// What cannot be found out for want of descriptors is not taken for "empty".
#include "agent/isolation/enclosure.hpp"

#include <gtest/gtest.h>
#include <sys/resource.h>

#include "agent/state/run_store.hpp"
#include "tests/kube/scratch_folder.hpp"

namespace giveway::agent {
namespace {

class NoDescriptors {
 public:
  NoDescriptors() {
    // UndefinedBehaviorSanitizer needs a pipe to check a type that it has not met, so we meet this failure's.
    EXPECT_FALSE(readFileIfAny("/no/such/file"));
    ::getrlimit(RLIMIT_NOFILE, &before_);
    const rlimit none{0, before_.rlim_max};
    ::setrlimit(RLIMIT_NOFILE, &none);
  }
  ~NoDescriptors() { ::setrlimit(RLIMIT_NOFILE, &before_); }

 private:
  rlimit before_{};
};

TEST(WithNoDescriptors, ACgroupIsNotEmpty) {
  const test::ScratchFolder folder;
  folder.write("run.0.1/cgroup.events", "populated 1\nfrozen 0\n");
  const auto seenBefore = cgroupEnclosure({folder.path()}, {"run", 0, 1});
  EXPECT_FALSE(seenBefore->isEmpty());
  EXPECT_TRUE(cgroupEnclosure({folder.path()}, {"gone", 0, 1})->isEmpty());

  const NoDescriptors shortage;
  EXPECT_FALSE(seenBefore->isEmpty());
  EXPECT_THROW(cgroupEnclosure({folder.path()}, {"run", 0, 1})->isEmpty(), std::system_error);
}

TEST(WithNoDescriptors, AStoredRunIsNotSpoilt) {
  const test::ScratchFolder folder;
  folder.write("status.json", R"({"state": {}, "supervisor": 17})");
  EXPECT_EQ(storedStatus({folder.path()}).supervisor, 17);
  const NoDescriptors shortage;
  EXPECT_THROW(storedStatus({folder.path()}), std::system_error);
}

}  // namespace
}  // namespace giveway::agent
