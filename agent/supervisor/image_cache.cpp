#include "agent/supervisor/image_cache.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <csignal>
#include <fstream>
#include <map>
#include <thread>

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/time.h>

namespace giveway::agent {
namespace {

namespace fs = std::filesystem;

// A cache entry is a folder that holds the sandbox. The size file is written last, and marks it complete. The
// two lock files beside the folder are never removed.
constexpr const char* kSandbox = "sandbox";
constexpr const char* kSize = "size";

Descriptor locked(const Path& entry, const char* purpose, int how) {
  Descriptor file = openFile(entry.string() + purpose, O_RDWR | O_CREAT);
  return TEMP_FAILURE_RETRY(::flock(file.get(), how)) == 0 ? std::move(file) : Descriptor();
}

// Touches a file every second, for as long as this process is not frozen.
class Heartbeat {
 public:
  explicit Heartbeat(const Descriptor& file) {
    static int beating = -1;
    beating = file.get();
    struct sigaction action{};
    action.sa_handler = [](int /*signal*/) { ::futimens(beating, nullptr); };
    action.sa_flags = SA_RESTART;
    ::sigaction(SIGALRM, &action, nullptr);
    const itimerval pace{{1, 0}, {0, 1}};
    ::setitimer(ITIMER_REAL, &pace, nullptr);
  }
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;
  ~Heartbeat() {
    const itimerval never{};
    ::setitimer(ITIMER_REAL, &never, nullptr);
  }
};

// Waits for the lock on converting an entry. Gives up if its holder's Heartbeat stops, as it does in a
// freeze.
Descriptor awaitTurnToConvert(const Path& entry) {
  using namespace std::chrono_literals;
  constexpr int kMostLooksAtSilence = 50;
  fs::file_time_type beat;
  for (int looks = 0; looks < kMostLooksAtSilence; ++looks) {
    if (Descriptor turn = locked(entry, ".convert", LOCK_EX | LOCK_NB)) return turn;
    const fs::file_time_type latest = fs::last_write_time(entry.string() + ".convert");
    if (std::exchange(beat, latest) != latest) looks = 0;
    std::this_thread::sleep_for(100ms);
  }
  return {};
}

std::int64_t sizeOf(const Path& folder) {
  std::int64_t bytes = 0;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (fs::is_regular_file(entry.symlink_status())) bytes += static_cast<std::int64_t>(entry.file_size());
  }
  return bytes;
}

}  // namespace

// A run that is frozen while it converts may hold the lock for days. Others then use a second entry, with "+"
// added to its name.
CachedImage ImageCache::obtain(const std::string& identity, const Convert& convert) const {
  for (std::string name = fmt::format("{:016x}", std::hash<std::string>{}(identity));; name += '+') {
    const Path entry = folder_ / name;
    CachedImage image{entry / kSandbox, locked(entry, ".use", LOCK_SH)};
    if (!fs::exists(entry / kSize)) {
      const Descriptor converting = awaitTurnToConvert(entry);
      if (!converting) continue;
      const Heartbeat heartbeat(converting);
      if (!fs::exists(entry / kSize)) add(entry, convert);
    }
    fs::last_write_time(entry, fs::file_time_type::clock::now());
    evict();
    return image;
  }
}

void ImageCache::add(const Path& entry, const Convert& convert) const {
  fs::remove_all(entry);
  try {
    fs::create_directories(entry / "scratch");
    convert(entry / kSandbox, entry / "scratch");
    fs::remove_all(entry / "scratch");
    const std::int64_t size = sizeOf(entry);
    if (size > limit_.count) {
      throw std::runtime_error(fmt::format("the image takes {}Mi, and the agent's --image-cache-size is {}",
                                           size / kMebibyte, formatQuantity(limit_)));
    }
    replaceFile(entry / kSize, std::to_string(size));
  } catch (const std::exception&) {
    std::error_code ignored;
    fs::remove_all(entry, ignored);
    throw;
  }
}

// Keeps the most recently used that fit, and whatever is in use. Conversions that were cut short go too.
void ImageCache::evict() const {
  std::error_code ignored;  // another run may be evicting too
  std::multimap<fs::file_time_type, Path, std::greater<>> entries;
  for (const auto& entry : fs::directory_iterator(folder_)) {
    if (entry.is_directory(ignored)) entries.emplace(entry.last_write_time(ignored), entry.path());
  }
  std::int64_t kept = 0;
  for (const auto& [used, entry] : entries) {
    std::int64_t size = 0;
    const bool whole = static_cast<bool>(std::ifstream(entry / kSize) >> size);
    const Descriptor unused =
        whole && kept + size <= limit_.count ? Descriptor() : locked(entry, ".use", LOCK_EX | LOCK_NB);
    if (!unused) {
      kept += size;
      continue;
    }
    fs::remove(entry / kSize, ignored);
    fs::remove_all(entry, ignored);
  }
}

}  // namespace giveway::agent
