#include "agent/device_fence.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "format/units.h"
#include "os/files.h"

namespace muster::agent {
namespace {

using protocol::DeviceNumber;

constexpr int kNvidiaMajor = 195;

int number_in(std::string_view text) {
  return static_cast<int>(format::parse_integer(text, 0, INT32_MAX).value_or(-1));
}

// The kernel calls it with a bpf_cgroup_dev_ctx, and allows the access if it returns 1.
std::vector<bpf_insn> program_against(std::span<const DeviceNumber> forbidden) {
  std::vector<bpf_insn> program;
  const auto add = [&](int code, unsigned target, unsigned source, int offset, int value) {
    bpf_insn& added = program.emplace_back();
    added.code = code;
    added.dst_reg = target & 0xFU;
    added.src_reg = source & 0xFU;
    added.off = static_cast<std::int16_t>(offset);
    added.imm = value;
  };
  const auto load = [&](unsigned target, int member) {
    add(BPF_LDX | BPF_MEM | BPF_W, target, BPF_REG_1, member, 0);
  };
  const auto skip_unless = [&](unsigned which, int value, int count) {
    add(BPF_JMP | BPF_JNE, which, 0, count, value);
  };
  const auto give = [&](int verdict) {
    add(BPF_ALU64 | BPF_MOV, BPF_REG_0, 0, 0, verdict);
    add(BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
  };

  load(BPF_REG_2, offsetof(bpf_cgroup_dev_ctx, access_type));
  add(BPF_ALU | BPF_AND, BPF_REG_2, 0, 0, 0xFFFF);  // The kind of device, without the kind of access.
  load(BPF_REG_3, offsetof(bpf_cgroup_dev_ctx, major));
  load(BPF_REG_4, offsetof(bpf_cgroup_dev_ctx, minor));
  skip_unless(BPF_REG_2, BPF_DEVCG_DEV_BLOCK, 2);
  give(1);
  for (const DeviceNumber device : forbidden) {
    skip_unless(BPF_REG_3, device.major, 3);
    skip_unless(BPF_REG_4, device.minor, 2);
    give(0);
  }
  give(1);
  return program;
}

// The kernel wants all that a command does not use to be zero.
bpf_attr blank_attributes() {
  bpf_attr attributes;
  std::memset(&attributes, 0, sizeof attributes);
  return attributes;
}

os::Fd load(const std::vector<bpf_insn>& program) {
  bpf_attr attributes = blank_attributes();
  attributes.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
  attributes.insn_cnt = program.size();
  attributes.insns = reinterpret_cast<std::uintptr_t>(program.data());
  attributes.license = reinterpret_cast<std::uintptr_t>("");
  return os::Fd(static_cast<int>(::syscall(SYS_bpf, BPF_PROG_LOAD, &attributes, sizeof attributes)));
}

}  // namespace

std::vector<DeviceNumber> gpus_other_than(std::span<const int> own_minors) {
  std::vector<DeviceNumber> others;
  for (int minor = 0; minor < GpuSet::kCapacity; ++minor) {
    if (std::ranges::count(own_minors, minor) == 0) others.push_back({.major = kNvidiaMajor, .minor = minor});
  }
  return others;
}

std::vector<DeviceNumber> instances_other_than(int card_minor, int instance, std::string_view devices,
                                               std::string_view mig_minors) {
  int major = -1;
  for (const std::string_view line : format::split(devices, '\n')) {
    if (line.ends_with(" nvidia-caps")) major = number_in(line.substr(0, line.find(' ')));
  }
  // Lines such as "gpu0/gi1/ci0/access 13".
  const std::string on_card = fmt::format("gpu{}/gi", card_minor);
  const std::string own = fmt::format("{}{}/", on_card, instance);
  std::vector<DeviceNumber> others;
  for (const std::string_view line : format::split(mig_minors, '\n')) {
    const int minor = number_in(line.substr(line.rfind(' ') + 1));
    if (major >= 0 && minor >= 0 && line.starts_with(on_card) && !line.starts_with(own))
      others.push_back({.major = major, .minor = minor});
  }
  return others;
}

Result<> fence_by_bpf(const std::string& cgroup, std::span<const DeviceNumber> forbidden) {
  const Result<os::Fd> folder = os::open_file(cgroup, O_RDONLY | O_DIRECTORY);
  MUSTER_TRY(folder);
  const os::Fd program = load(program_against(forbidden));
  if (!program) return os::cannot("load the device filter for", cgroup);
  bpf_attr attributes = blank_attributes();
  attributes.target_fd = folder->get();
  attributes.attach_bpf_fd = program.get();
  attributes.attach_type = BPF_CGROUP_DEVICE;
  attributes.attach_flags = BPF_F_ALLOW_MULTI;  // Those of the cgroups above still count.
  if (::syscall(SYS_bpf, BPF_PROG_ATTACH, &attributes, sizeof attributes) != 0)
    return os::cannot("attach the device filter to", cgroup);
  return {};
}

bool can_fence_by_bpf() { return static_cast<bool>(load(program_against({}))); }

Result<> fence_in_v1(const std::string& cgroup, std::span<const DeviceNumber> forbidden) {
  const Result<os::Fd> denials = os::open_file(cgroup + "/devices.deny", O_WRONLY);
  MUSTER_TRY(denials);
  for (const DeviceNumber device : forbidden) {
    if (!os::write_all(denials->get(), fmt::format("c {}:{} rwm", device.major, device.minor)))
      return os::cannot("forbid a device in", cgroup);
  }
  return {};
}

}  // namespace muster::agent
