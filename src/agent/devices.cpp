#include "agent/devices.h"

#include <fmt/core.h>

#include <algorithm>

#include "agent/device_fence.h"
#include "agent/mps.h"
#include "agent/network_cards.h"
#include "agent/processors.h"
#include "os/files.h"
#include "os/log.h"

namespace muster::agent {

namespace {

Nvml discover_gpus(NodeReport& report) {
  Result<std::pair<Nvml, NodeReport>> found =
      Patience().wait_for([before = report]() -> Result<std::pair<Nvml, NodeReport>> {
        NodeReport after = before;
        Nvml nvml = Nvml::discover(after);
        return std::pair(std::move(nvml), std::move(after));
      });
  if (!found) {
    report.warnings.push_back(
        fmt::format("it offers no GPUs until its agent is restarted: {}", found.error().message));
    return {};
  }
  report = std::move(found->second);
  return found->first;
}

}  // namespace

Devices Devices::survey(const Folders& folders, const NodeDeclaration& declared, NodeReport& report) {
  Processors processors = find_processors(report.warnings);
  Hardware& hardware = report.hardware = std::move(processors.hardware);
  const Nvml nvml = declared.gpus ? Nvml() : discover_gpus(report);
  Devices devices(nvml, Partitions(folders, nvml));
  devices.partitions_.hide_from(hardware.cards.edit());
  for (int index = 0; GpuCard & card : hardware.cards.edit()) {
    const bool has_any = !card.instances.empty();
    std::erase_if(card.instances, [](const MigInstance& instance) { return instance.uuid.empty(); });
    if (has_any && card.instances.empty()) card.fault = "its MIG instances have no compute instances";
    if (!card.fault.empty())
      report.warnings.push_back(fmt::format("no job gets GPU {}: {}", index, card.fault));
    ++index;
  }
  find_nearest_nics(hardware.cards.edit(), "/sys");
  devices.mps_ = find_mps();
  if (!hardware.cards.empty())
    hardware.share_limit = devices.mps_.empty() ? ShareLimit::kWatched : ShareLimit::kMps;
  devices.cards_ = hardware.cards.get();
  const auto is_unnumbered = [](const GpuCard& card) { return card.fault.empty() && !card.minor; };
  if (std::ranges::any_of(hardware.cards, is_unnumbered)) {
    report.warnings.emplace_back(
        "a job can open GPUs that are not its own: the driver does not name their device nodes");
  } else {
    devices.can_fence_ = !hardware.cards.empty();
  }
  devices.cpus_ = std::move(processors.cpus);
  if (declared.pin_cpus.value_or(true)) report.pinnable = kOneCpu * std::ssize(devices.cpus_);
  hardware = as_declared(std::move(hardware), declared);
  return devices;
}

Result<> Devices::prepare(protocol::Launch& launch, const std::set<int>& cpus_taken) {
  std::vector<int> homes;
  for (const int index : launch.cards.indices()) {
    if (index >= std::ssize(cards_)) continue;
    if (const Result<> ready = prepare_card(launch, cards_[index]); !ready)
      return fail(ErrorCode::kSystem, fmt::format("GPU {}: {}", index, ready.error().message));
    if (cards_[index].numa_node) homes.push_back(*cards_[index].numa_node);
  }
  if (launch.pin) launch.cpu_set = choose_cpus(cpus_, cpus_taken, launch.cpus, homes);
  if (launch.gpu_memory) launch.mps = mps_;
  if (launch.cards != GpuSet{}) launch.provisions.driver = nvml_.folder();
  return can_fence_ && launch.isolation.devices.value_or(true) ? fence_in(launch) : Result<>();
}

Result<> Devices::fence_in(protocol::Launch& launch) {
  std::vector<int> minors;
  for (const int index : launch.cards.indices()) {
    if (index < std::ssize(cards_)) minors.push_back(cards_[index].minor.value_or(-1));
  }
  std::vector<protocol::DeviceNumber>& forbidden = launch.provisions.forbidden = gpus_other_than(minors);
  const std::string& visible = launch.env["CUDA_VISIBLE_DEVICES"];
  if (minors.size() != 1 || !visible.starts_with("MIG-")) return {};

  const Result<int> instance = patience_.wait_for([nvml = nvml_, card = cards_[launch.cards.first()].uuid,
                                                   visible] { return nvml.instance_id(card, visible); });
  MUSTER_TRY(instance);
  std::ranges::copy(
      instances_other_than(minors.front(), *instance, os::read_file("/proc/devices").value_or(""),
                           os::read_file("/proc/driver/nvidia-caps/mig-minors").value_or("")),
      std::back_inserter(forbidden));
  return {};
}

Result<> Devices::prepare_card(protocol::Launch& launch, const GpuCard& card) {
  if (!launch.mig) {
    if (partitions_.has_partitioned(card.uuid))
      return fail(ErrorCode::kSystem, "it could not be made whole again: " + trouble_);
    return {};
  }
  const Result<std::string> uuid = partitions_.make(launch.task, card.uuid, *launch.mig);
  if (!uuid) {
    return fail(ErrorCode::kSystem,
                fmt::format("could not make a {} instance at slice {}: {}", launch.mig->profile,
                            launch.mig->start, uuid.error().message));
  }
  launch.env["CUDA_VISIBLE_DEVICES"] = *uuid;
  return {};
}

void Devices::clear_up(const std::function<bool(const TaskId&)>& is_running) {
  const Result<> cleared = partitions_.clear_up(is_running);
  if (!cleared && std::exchange(trouble_, cleared.error().message) != cleared.error().message)
    os::warn("could not undo a MIG partition: {}", trouble_);
}

}  // namespace muster::agent
