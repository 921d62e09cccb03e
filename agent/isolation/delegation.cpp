#include "agent/isolation/delegation.hpp"

#include "agent/isolation/cgroup_files.hpp"
#include "input/file.hpp"
#include "net/subprocess.hpp"

namespace giveway::agent {
namespace {

std::string askSystemd(const std::string& program, const std::vector<std::string>& arguments) {
  try {
    return input::trimmed(
        net::outputOf({.program = program, .args = arguments}, std::chrono::seconds{60}, {}));
  } catch (const std::exception& error) {
    throw std::runtime_error("cannot get a cgroup for jobs from systemd, because of " + program + ": " +
                             error.what());
  }
}

}  // namespace

std::optional<Path> delegatedPlaceFor(const Path& place) {
  if (place.parent_path() != "/" || !std::filesystem::is_directory("/run/systemd/system"))
    return std::nullopt;
  const std::string unit = place.filename().string() + ".scope";
  const auto find = [&] {
    return askSystemd("systemctl", {"show", "--property=ControlGroup", "--value", unit});
  };
  if (std::string found = find(); !found.empty()) return found;
  askSystemd("systemd-run",
             {"--quiet", "--scope", "--collect", "--unit=" + unit, "--description=Giveway's jobs",
              "--property=Delegate=yes", "--property=TasksMax=infinity",
              // At a shutdown, jobs are stopped while their files are still there.
              "--property=After=network.target remote-fs.target", "sh", "-c",
              "setsid sleep infinity <&- >&- 2>&- &"});
  std::string made = find();
  if (made.empty()) throw std::runtime_error("systemd has no cgroup for " + unit);
  return made;
}

void dismissKeeper(const Path& root) {
  if (std::filesystem::exists(root / kKeeper / "cgroup.kill"))
    setControl(root / kKeeper / "cgroup.kill", "1");
}

}  // namespace giveway::agent
