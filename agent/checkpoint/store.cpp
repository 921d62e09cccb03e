#include "agent/checkpoint/store.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <random>

#include "agent/state/state_folder.hpp"

namespace giveway::agent {
namespace {

namespace fs = std::filesystem;

constexpr const char* kNote = "note";

std::int64_t checksumOf(const Path& path) {
  const Descriptor file = openFile(path, O_RDONLY | O_NOFOLLOW);
  std::vector<Bytef> chunk(kMebibyte);
  uLong sum = 0;
  while (const ssize_t size = checked(TEMP_FAILURE_RETRY(::read(file.get(), chunk.data(), chunk.size())),
                                      "cannot read " + path.string()))
    sum = ::crc32_z(sum, chunk.data(), static_cast<std::size_t>(size));
  return static_cast<std::int64_t>(sum);
}

// Whatever else an administrator has put in the folder is left alone.
bool isNameOfRun(const std::string& name) {
  return std::ranges::count(name, '.') >= 2 && name.find_first_not_of("0123456789abcdef-.") == name.npos &&
         name[0] != '.';
}

}  // namespace

std::string DumpStore::prepare(const Path& folder) {
  // Its parent is not made: that may be a file system which is not mounted.
  if (::mkdir(folder.c_str(), 0700) < 0 && errno != EEXIST)
    checked(-1, "cannot make the --checkpoint-dir " + folder.string());
  claimFolder(folder, "--checkpoint-dir");
  if (!fs::is_symlink(folder / "id") && !fs::is_empty(folder))
    throw std::runtime_error("the --checkpoint-dir " + folder.string() +
                             " holds other files; give dumps a folder of their own");
  checked(::chmod(folder.c_str(), 0700), "cannot set the mode of " + folder.string());
  // Of several agents that start at once, only one can make the link.
  std::random_device random;
  if (::symlink(fmt::format("{:08x}{:08x}", random(), random()).c_str(), (folder / "id").c_str()) == 0)
    flushToDisk(folder);
  return fs::read_symlink(folder / "id");
}

DumpStore::DumpStore(const Path& folder, const std::string& id)
    : open_(checked(::open(folder.c_str(), O_RDONLY | O_DIRECTORY), "cannot open " + folder.string())),
      folder_(fmt::format("/proc/self/fd/{}", open_.get())) {
  struct stat facts{};
  checked(::fstat(open_.get(), &facts), "cannot examine " + folder.string());
  std::error_code noId;
  if (facts.st_uid != ::geteuid() || (facts.st_mode & 077) != 0 ||
      fs::read_symlink(folder_ / "id", noId) != id)
    throw std::runtime_error(folder.string() + " is no longer the folder that the agent started with");
}

std::vector<std::string> DumpStore::names() const {
  std::vector<std::string> found;
  for (const auto& entry : fs::directory_iterator(folder_)) {
    if (isNameOfRun(entry.path().filename())) found.push_back(entry.path().filename());
  }
  std::ranges::sort(found);
  return found;
}

std::vector<std::string> DumpStore::namesOf(const std::string& installation) const {
  std::vector<std::string> found = names();
  std::erase_if(found, [&](const std::string& name) {
    const std::optional<DumpNote> note = noteOf(name);
    return note && note->installation != installation;
  });
  return found;
}

void DumpStore::remove(const std::string& name) const {
  std::error_code removedElsewhere;
  if (isNameOfRun(name)) fs::remove_all(folderOf(name), removedElsewhere);
}

std::optional<DumpNote> DumpStore::noteOf(const std::string& name) const {
  try {
    return fromJson<DumpNote>(readFileIfAny(folderOf(name) / kNote).value_or(""));
  } catch (const InputError&) {
    return std::nullopt;
  }
}

// The note comes before the sum, so that two nodes cannot both count on the same room.
void DumpStore::writeNote(const std::string& name, const DumpNote& note, Bytes most) const {
  replaceFileDurably(folderOf(name) / kNote, toJson(note));
  Bytes total;
  for (const std::string& each : names()) total.count += noteOf(each).value_or(DumpNote{}).size.count;
  if (total > most)
    throw std::runtime_error(fmt::format("with its {}, dumps would be more than the --checkpoint-size of {}",
                                         roughly(note.size), roughly(most)));
}

void DumpStore::begin(const std::string& name, const DumpNote& note, Bytes most) const {
  remove(name);
  checked(::mkdir(folderOf(name).c_str(), 0755), "cannot make " + folderOf(name).string());
  writeNote(name, note, most);
}

Bytes DumpStore::seal(const std::string& name, Bytes most) const {
  DumpNote note = noteOf(name).value();
  note.size = {};
  for (const auto& entry : fs::directory_iterator(folderOf(name))) {
    if (entry.path().filename() == kNote) continue;
    // A restore reads it with the rights of the job's user, who cannot come here by any path.
    fs::permissions(entry.path(), fs::perms{0444});
    flushToDisk(entry.path());
    note.size.count += static_cast<std::int64_t>(entry.file_size());
    note.checksums[entry.path().filename()] = checksumOf(entry.path());
  }
  writeNote(name, note, most);
  flushToDisk(folder_);
  return note.size;
}

DumpNote DumpStore::verify(const std::string& name) const {
  if (!fs::exists(folderOf(name))) throw DumpDamaged("it is missing");
  const std::optional<DumpNote> note = noteOf(name);
  if (!note || note->checksums.empty()) throw DumpDamaged("its list of files is missing or damaged");
  for (const auto& [file, checksum] : note->checksums) {
    const Path path = folderOf(name) / file;
    if (!fs::exists(path) || checksumOf(path) != checksum)
      throw DumpDamaged("its file " + file + " is missing or damaged");
  }
  return *note;
}

}  // namespace giveway::agent
