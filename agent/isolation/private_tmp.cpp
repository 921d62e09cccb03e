#include "agent/isolation/private_tmp.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>
#include <map>

namespace giveway::agent {
namespace {

const Path kTmp = "/tmp";

// What /tmp itself has of the path, or nothing. Keeping that in sight gives no right that the user lacked.
Path entryInTmp(const Path& path) {
  const Path within = path.lexically_normal().lexically_relative(kTmp);
  return within.empty() || within == "." || *within.begin() == ".." ? Path() : kTmp / *within.begin();
}

}  // namespace

PrivateTmp::PrivateTmp(const RunFolder& folder, const std::vector<Path>& needed) {
  const std::string failure = "cannot give the job its own /tmp";
  std::map<Path, Descriptor> kept;
  for (const Path& path : needed) {
    const Path entry = entryInTmp(path);
    if (Descriptor opened(::open(entry.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC)); opened)
      kept[entry] = std::move(opened);
  }
  // Only root can enter the outer folder, and nobody can know its name beforehand.
  std::string outer = kTmp / "giveway-tmp-XXXXXX";
  checked(::mkdtemp(outer.data()) != nullptr ? 0 : -1, failure);
  outer_ = outer;
  lock_ = openFile(outer_, O_RDONLY | O_DIRECTORY);
  checked(::flock(lock_.get(), LOCK_EX), failure);
  std::filesystem::create_symlink(outer, folder.privateTmp());
  const Path inner = Path(outer) / "tmp";
  makeFolder(inner, 01777);
  checked(::mount(inner.c_str(), kTmp.c_str(), nullptr, MS_BIND, nullptr), failure);
  for (const auto& [entry, opened] : kept) {
    struct stat facts{};
    checked(::fstat(opened.get(), &facts), failure);
    if (!S_ISDIR(facts.st_mode) && !S_ISREG(facts.st_mode)) continue;
    S_ISDIR(facts.st_mode) ? makeFolder(entry, 0755) : void(openFile(entry, O_CREAT | O_WRONLY));
    const std::string source = "/proc/self/fd/" + std::to_string(opened.get());
    checked(::mount(source.c_str(), entry.c_str(), nullptr, MS_BIND | MS_REC, nullptr), failure);
  }
}

// What was kept in sight must be unmounted before anything is removed.
PrivateTmp::~PrivateTmp() {
  std::error_code ignored;
  if (::umount2(kTmp.c_str(), MNT_DETACH) == 0) std::filesystem::remove_all(outer_, ignored);
}

bool wouldBeInPrivateTmp(const Path& file) {
  const Path entry = entryInTmp(file);
  return !entry.empty() && ::access(entry.c_str(), F_OK) != 0;
}

void removePrivateTmp(const RunFolder& folder) {
  std::error_code absent;
  const Path outer = std::filesystem::read_symlink(folder.privateTmp(), absent);
  // Once it is gone, as after a reboot, anyone could have made one of that name.
  struct stat facts{};
  const Descriptor opened(::open(outer.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (opened && ::fstat(opened.get(), &facts) == 0 && facts.st_uid == ::geteuid() &&
      ::flock(opened.get(), LOCK_EX | LOCK_NB) == 0)
    std::filesystem::remove_all(outer, absent);
}

}  // namespace giveway::agent
