#include <csignal>

#include "agent/supervisor/image_cache.hpp"

#include <gmock/gmock.h>
#include <sys/wait.h>

#include "agent/supervisor/image_tag.hpp"
#include "tests/kube/scratch_folder.hpp"

namespace giveway::agent {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class ImageCacheTest : public testing::Test {
 protected:
  CachedImage obtain(const std::string& name, std::size_t size = 400) {
    // File times are coarser than these calls are apart.
    for (const auto& entry : fs::directory_iterator(folder_.path()))
      fs::last_write_time(entry, entry.last_write_time() - std::chrono::minutes{1});
    return cache_.obtain(name, [&](const Path& sandbox, const Path& scratch) {
      converted_.push_back(name);
      replaceFile(scratch / "layers", std::string(5000, 'x'));
      fs::create_directory(sandbox);
      replaceFile(sandbox / name, std::string(size, 'x'));
    });
  }

  std::ptrdiff_t entries() const {
    return std::ranges::count_if(fs::directory_iterator(folder_.path()),
                                 [](const auto& entry) { return entry.is_directory(); });
  }

  test::ScratchFolder folder_;
  ImageCache cache_{folder_.path(), Bytes{1000}};
  std::vector<std::string> converted_;
};

TEST_F(ImageCacheTest, AnImageIsConvertedOnce) {
  EXPECT_EQ(obtain("a").sandbox, obtain("a").sandbox);
  EXPECT_THAT(converted_, ElementsAre("a"));
}

TEST_F(ImageCacheTest, TheLeastRecentlyUsedMakesRoom) {
  for (const char* name : {"a", "b", "a", "c", "a", "b"}) obtain(name);
  EXPECT_THAT(converted_, ElementsAre("a", "b", "c", "b"));
  EXPECT_EQ(entries(), 2);
}

TEST_F(ImageCacheTest, AnImageInUseStaysEvenPastTheLimit) {
  CachedImage held = obtain("a", 900);
  obtain("b", 900);
  EXPECT_TRUE(fs::exists(held.sandbox / "a"));
  held.inUse = {};
  obtain("b", 900);
  EXPECT_FALSE(fs::exists(held.sandbox));
}

TEST_F(ImageCacheTest, AnImageLargerThanTheCacheIsRefusedAndEvictsNothing) {
  obtain("a");
  EXPECT_THAT([&] { obtain("b", 1001); }, ThrowsMessage<std::runtime_error>(HasSubstr("--image-cache-size")));
  EXPECT_EQ(entries(), 1);
}

TEST_F(ImageCacheTest, AConversionThatWasCutShortIsNotUsed) {
  const Path sandbox = obtain("a").sandbox;
  fs::remove(sandbox.parent_path() / "size");
  replaceFile(sandbox / "debris", "");
  obtain("a");
  EXPECT_THAT(converted_, ElementsAre("a", "a"));
  EXPECT_FALSE(fs::exists(sandbox / "debris"));
}

TEST_F(ImageCacheTest, ARunThatIsFrozenWhileItConvertsHoldsUpNoOther) {
  const pid_t frozen = ::fork();
  if (frozen == 0) {
    cache_.obtain("a", [](const Path& /*sandbox*/, const Path& /*scratch*/) { ::raise(SIGSTOP); });
    ::_exit(0);
  }
  ::waitpid(frozen, nullptr, WUNTRACED);
  EXPECT_TRUE(fs::exists(obtain("a").sandbox / "a"));
  ::kill(frozen, SIGKILL);
  ::waitpid(frozen, nullptr, 0);
}

TEST(ImageTags, GiveWayToADigest) {
  EXPECT_EQ(withDigest("docker://host:5000/a/b:1.0", "sha256:0"), "docker://host:5000/a/b@sha256:0");
  EXPECT_EQ(withDigest("docker://host:5000/b", "sha256:0"), "docker://host:5000/b@sha256:0");
  EXPECT_EQ(withDigest("docker://python:3", "sha256:0"), "docker://python@sha256:0");
  EXPECT_FALSE(api::hasMovingTag("docker://python@sha256:0"));
}

}  // namespace
}  // namespace giveway::agent
