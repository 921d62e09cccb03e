#include "agent/isolation/devices.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>
#include "agent/isolation/cgroup_files.hpp"

namespace giveway::agent {
namespace {

int callBpf(bpf_cmd command, bpf_attr& arguments) {
  return static_cast<int>(::syscall(SYS_bpf, command, &arguments, sizeof arguments));
}

// The kernel passes a bpf_cgroup_dev_ctx in register 1, and allows the access if the program returns 1.
std::vector<bpf_insn> filterFor(const std::vector<Device>& denied) {
  std::vector<bpf_insn> program;
  const auto load = [&](std::uint8_t target, std::int16_t offset) {
    program.push_back({BPF_LDX | BPF_MEM | BPF_W, target, BPF_REG_1, offset, 0});
  };
  const auto skipUnless = [&](std::uint8_t source, int value, std::int16_t instructions) {
    program.push_back({BPF_JMP | BPF_JNE | BPF_K, source, 0, instructions, value});
  };
  const auto answer = [&](int allowed) {
    program.push_back({BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, allowed});
    program.push_back({BPF_JMP | BPF_EXIT, 0, 0, 0, 0});
  };
  load(BPF_REG_2, offsetof(bpf_cgroup_dev_ctx, access_type));
  program.push_back({BPF_ALU | BPF_AND | BPF_K, BPF_REG_2, 0, 0, 0xffff});  // leaves the type of device
  load(BPF_REG_3, offsetof(bpf_cgroup_dev_ctx, major));
  load(BPF_REG_4, offsetof(bpf_cgroup_dev_ctx, minor));
  for (const Device& device : denied) {
    skipUnless(BPF_REG_2, BPF_DEVCG_DEV_CHAR, 4);
    skipUnless(BPF_REG_3, device.major, 3);
    skipUnless(BPF_REG_4, device.minor, 2);
    answer(0);
  }
  answer(1);
  return program;
}

int loadFilter(const std::vector<Device>& denied) {
  const std::vector<bpf_insn> program = filterFor(denied);
  bpf_attr arguments;
  std::memset(&arguments, 0, sizeof arguments);
  arguments.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
  arguments.insn_cnt = static_cast<__u32>(program.size());
  arguments.insns = reinterpret_cast<std::uintptr_t>(program.data());
  arguments.license = reinterpret_cast<std::uintptr_t>("Apache-2.0");
  return callBpf(BPF_PROG_LOAD, arguments);
}

}  // namespace

void denyInVersionOne(const Path& cgroup, const std::vector<Device>& devices) {
  for (const Device& device : devices)
    setControl(cgroup / "devices.deny", fmt::format("c {}:{} rwm", device.major, device.minor));
}

void denyInVersionTwo(const Path& cgroup, const std::vector<Device>& devices) {
  const std::string failure = "cannot keep the job from other GPUs";
  const Descriptor filter(checked(loadFilter(devices), failure));
  const Descriptor folder = openFile(cgroup, O_RDONLY | O_DIRECTORY);
  bpf_attr arguments;
  std::memset(&arguments, 0, sizeof arguments);
  arguments.target_fd = static_cast<__u32>(folder.get());
  arguments.attach_bpf_fd = static_cast<__u32>(filter.get());
  arguments.attach_type = BPF_CGROUP_DEVICE;
  arguments.attach_flags = BPF_F_ALLOW_MULTI;  // the filters of its parents go on counting
  checked(callBpf(BPF_PROG_ATTACH, arguments), failure);
}

bool canDenyInVersionTwo() { return static_cast<bool>(Descriptor(loadFilter({}))); }

}  // namespace giveway::agent
