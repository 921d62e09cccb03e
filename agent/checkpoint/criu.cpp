#include "agent/checkpoint/criu.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

#include "agent/checkpoint/fitness.hpp"
#include "agent/checkpoint/stay_user_bytes.hpp"
#include "agent/checkpoint/store.hpp"
#include "agent/isolation/process_space.hpp"
#include "agent/isolation/shared_memory.hpp"
#include "agent/supervisor/program.hpp"

namespace giveway::agent {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSystemPath = "/usr/sbin:/usr/bin:/sbin:/bin";
constexpr const char* kLog = "log";
constexpr const char* kSharedMemoryArchive = "shm.tar";
constexpr std::size_t kLongestComplaint = 300;

RunFolder folderOf(const Launch& launch) { return StateFolder{launch.site.stateFolder}.run(launch.key); }

Program criu(const Launch& launch, const std::vector<std::string>& arguments) {
  Program program{{launch.site.criu}, {{"PATH", kSystemPath}}, "."};
  program.command.insert(program.command.end(), arguments.begin(), arguments.end());
  program.command.insert(program.command.end(),
                         {"--no-default-config", "--work-dir=.", fmt::format("--log-file={}", kLog),
                          "--manage-cgroups=ignore", "--file-locks"});
  return program;
}

// Without the library CRIU fails, because it cannot become root.
[[noreturn]] void executeWithFilesOf(const User& user, Program program) {
  becomeWithPowersOverProcesses(user);
  const int library = checked(::memfd_create("stay-user", 0), "cannot prepare CRIU");
  writeAll(library, stayUserLibrary());
  program.environment["LD_PRELOAD"] = fmt::format("/proc/self/fd/{}", library);
  execute(program);
}

void enterFreshWorkFolder(const Launch& launch) {
  const Path folder = folderOf(launch).criu();
  fs::remove_all(folder);
  makeFolder(folder, 0700);
  enterFolder(folder);
}

// As the user, so that nothing which the job has put there can lead root astray.
void tarSharedMemory(const Launch& launch, const User& user, const std::vector<std::string>& arguments,
                     const Descriptor& archive, int stream) {
  Program tar{{launch.site.tar}, {}, kSharedMemoryFolder};
  tar.command.insert(tar.command.end(), arguments.begin(), arguments.end());
  runToEnd(tar, "its /dev/shm cannot be copied", [&] {
    ::dup2(archive.get(), stream);
    become(user);
  });
}

void saveSharedMemory(const Launch& launch, const User& user, const Path& archive) {
  std::vector<std::string> arguments{"-cf", "-", "--"};
  for (const auto& entry : fs::directory_iterator(kSharedMemoryFolder))
    arguments.push_back(entry.path().filename());
  if (!fs::is_empty(kSharedMemoryFolder))
    tarSharedMemory(launch, user, arguments, openFile(archive, O_WRONLY | O_CREAT), STDOUT_FILENO);
}

DumpNote verified(const DumpStore& store, const Launch& launch, const User& user) {
  try {
    DumpNote note = store.verify(launch.spec.restore->name);
    if (note.uid != user.owner.uid) throw DumpDamaged("it was made for another uid than the job now has");
    return note;
  } catch (const DumpDamaged&) {
    replaceFile(folderOf(launch).dumpDamaged(), "");
    throw;
  }
}

}  // namespace

// Any one feature makes it probe the kernel. The whole check also fails for what no job needs.
void checkCriu(const Path& program) {
  constexpr std::uint32_t kNobody = 65534;
  const Program check{
      {program, "check", "--feature=mnt_id", "--no-default-config"}, {{"PATH", kSystemPath}}, "/"};
  runToEnd(check, "--checkpoint-dir: `criu check` fails on this machine");
  runToEnd(check, "--checkpoint-dir: this CRIU cannot restore with the rights of a job's user",
           [&] { executeWithFilesOf({{.uid = kNobody, .gid = kNobody}}, check); });
}

Bytes dumpRun(const Launch& launch, const User& user, const DumpNote& note) {
  const DumpStore store(launch.site.checkpointFolder, launch.site.checkpointId);
  const std::string name = launch.key.text();
  const Path cgroup = Path(launch.site.cgroup.unified) / name;
  const pid_t first = checkFitForDump(cgroup, user);
  try {
    store.begin(name, note, launch.site.checkpointSize);
    saveSharedMemory(launch, user, store.folderOf(name) / kSharedMemoryArchive);
    enterFreshWorkFolder(launch);
    replaceFile(folderOf(launch).criuAtWork(), "");
    try {
      runToEnd(criu(launch,
                    {"dump", fmt::format("--tree={}", first), "--images-dir=" + store.folderOf(name).string(),
                     "--freeze-cgroup=" + cgroup.string(), "--leave-running", "--ghost-limit=2000M"}),
               "CRIU has failed");
    } catch (const std::runtime_error&) {
      fs::remove(folderOf(launch).criuAtWork());
      throw std::runtime_error(complaintOfCriu(folderOf(launch)));
    }
    fs::remove(folderOf(launch).criuAtWork());
    return store.seal(name, launch.site.checkpointSize);
  } catch (const std::exception&) {
    store.remove(name);
    throw;
  }
}

void restoreRun(const Launch& launch, const User& user) {
  const DumpStore store(launch.site.checkpointFolder, launch.site.checkpointId);
  const std::string& name = launch.spec.restore->name;
  const DumpNote note = verified(store, launch, user);
  if (note.checksums.contains(kSharedMemoryArchive))
    tarSharedMemory(launch, user, {"-xpf", "-"},
                    openFile(store.folderOf(name) / kSharedMemoryArchive, O_RDONLY), STDIN_FILENO);

  // CRIU has a file for each thread, and its own helpers must not take their ids.
  pid_t highest = ::getpid();
  for (const auto& [file, checksum] : note.checksums) {
    if (file.starts_with("core-")) highest = std::max(highest, std::stoi(file.substr(file.find('-') + 1)));
  }
  continueIdsFrom(highest);

  const int images =
      checked(::open(store.folderOf(name).c_str(), O_RDONLY | O_DIRECTORY), "it cannot be opened");
  enterFreshWorkFolder(launch);
  checked(::chown(".", user.owner.uid, user.owner.gid), "cannot prepare a folder for CRIU");
  executeWithFilesOf(user, criu(launch, {"restore", fmt::format("--images-dir=/proc/self/fd/{}", images),
                                         "--restore-detached", "--restore-sibling",
                                         "--pidfile=" + folderOf(launch).restored().filename().string()}));
}

std::string complaintOfCriu(const RunFolder& run) {
  std::ifstream log(run.criu() / kLog);
  for (std::string line; std::getline(log, line);) {
    const std::size_t error = line.find("Error (");
    // Its probes of the kernel log errors that do no harm.
    if (error == line.npos || line.find("criu/util.c") != line.npos || line.find("criu/tun.c") != line.npos)
      continue;
    if (line.find("Connected TCP socket") != line.npos) return "it has a network connection";
    if (line.find("External socket") != line.npos || line.find("stream unix") != line.npos)
      return "it has a connection to a process outside the job";
    return "CRIU says: " + line.substr(line.find("): ", error) + 3, kLongestComplaint);
  }
  return "CRIU has failed, and does not say why";
}

}  // namespace giveway::agent
