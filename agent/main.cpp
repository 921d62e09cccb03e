#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <csignal>
#include <iostream>

#include <fmt/format.h>

#include "agent/cgroup_tree.hpp"
#include "agent/hardware.hpp"
#include "agent/process_launcher.hpp"
#include "agent/session.hpp"
#include "agent/state_folder.hpp"
#include "api/version.hpp"
#include "log/log.hpp"

namespace giveway::agent {
namespace {

void enterHost() {
  std::vector<Descriptor> spaces;
  for (const char* name : {"cgroup", "ipc", "uts", "net", "mnt"})
    spaces.push_back(openFile(Path("/proc/1/ns") / name, O_RDONLY));
  for (const Descriptor& space : spaces)
    checked(::setns(space.get(), 0), "--enter-host needs a privileged container with hostPID");
}

Path cgroupPlace(const Options& options) {
  if (!options.cgroup.empty()) return options.cgroup;
  // Several agents may share a machine.
  return fmt::format("giveway-{:08x}",
                     static_cast<std::uint32_t>(std::hash<std::string>{}(options.stateFolder)));
}

void serve(Options& options) {
  log::info("starting", {{"version", version()}, {"node", options.node}});
  std::string srun =
      readFile(std::filesystem::read_symlink("/proc/self/exe").replace_filename("giveway-srun"));
  net::generateKey();  // OpenSSL reads its configuration now: once for all supervisors, and not the host's
  if (options.enterHost) enterHost();

  const StateFolder state{options.stateFolder = std::filesystem::weakly_canonical(
                              std::filesystem::absolute(options.stateFolder))};
  const SpoolFolder spool{options.spoolFolder.empty() ? state.path / "spool"
                                                      : std::filesystem::absolute(options.spoolFolder)};
  checked(::chdir("/"), "cannot enter /");
  const Descriptor lock = lockStateFolder(state);
  prepareSpool(spool, std::exchange(srun, {}));
  const Hardware hardware = discoverHardware(options);
  const CgroupTree cgroups(cgroupPlace(options), !hardware.cores.empty());
  rememberBelongings(state, spool, cgroups.roots());
  if (::geteuid() != 0)
    log::warning("it is not root, so it runs only its own user's jobs",
                 {{"uid", std::to_string(::geteuid())}});

  std::signal(SIGPIPE, SIG_IGN);
  Nursery nursery([&](pid_t process) { cgroups.placeSupervisor(process); });
  net::EventLoop loop;
  const net::DescriptorWatch lifeline(loop, nursery.lifeline(), net::Readiness::Readable, [] {
    throw std::runtime_error("its helper process, giveway-nursery, has died; start the agent again");
  });
  ProcessLauncher launcher(loop, nursery,
                           {bootId(), state.path, spool.path, options.authority, findProgram("apptainer"),
                            *options.imageCacheSize, options.maxProcesses, hardware.capacity.gpus > 0,
                            cgroups.folders(), options.killTimeout, options.allowSetuid});
  Session session(loop, options, launcher, nursery, hardware);
  for (const int signal : {SIGTERM, SIGINT}) loop.onSignal(signal, [&] { loop.stop(); });
  loop.run();
  log::info("stopped; jobs run on");
}

int run(int count, char** arguments) {
  auto parsed = parseOptions(count, arguments);
  if (const int* exitCode = std::get_if<int>(&parsed)) return *exitCode;
  auto& options = std::get<Options>(parsed);
  log::start(options.logLevel);
  if (!options.purge) {
    serve(options);
    return 0;
  }
  if (options.enterHost) enterHost();
  purge({options.stateFolder});
  return 0;
}

}  // namespace
}  // namespace giveway::agent

int main(int count, char** arguments) {
  try {
    return giveway::agent::run(count, arguments);
  } catch (const std::exception& error) {
    std::cerr << "giveway-agent: " << error.what() << "\n";
    return 1;
  }
}
