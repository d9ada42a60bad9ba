#include "agent/nvml.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "agent/nvml_driver.h"
#include "format/gpu_model.h"

namespace muster::agent {
namespace {

using nvml::Device;
using nvml::Driver;
using nvml::kSuccess;

constexpr int kNvLinkCapability = 2;
constexpr int kPeersSupported = 0;
constexpr int kBufferTooSmall = 7;
constexpr unsigned char kNoFabric = 0;
constexpr unsigned char kFabricReady = 3;

struct MemoryV2 {
  unsigned version = nvml::version_of<MemoryV2>(2);
  unsigned long long total = 0;
  unsigned long long reserved = 0;
  unsigned long long free = 0;
  unsigned long long used = 0;
};

struct MemoryV1 {
  unsigned long long total = 0;
  unsigned long long free = 0;
  unsigned long long used = 0;
};

struct PciInfo {
  std::array<char, 16> legacy_bus_id{};
  std::array<unsigned, 5> numbers{};
  std::array<char, 32> bus_id{};
};

struct FabricInfo {
  unsigned version = nvml::version_of<FabricInfo>(2);
  std::array<unsigned char, 16> cluster{};
  int status = 0;
  unsigned clique = 0;
  unsigned char state = 0;
  unsigned health = 0;
};

struct ProcessInfo {
  unsigned pid = 0;
  unsigned long long memory = 0;  // All ones if it is not known.
  std::array<unsigned, 2> instance_ids{};
};

Bytes bytes(unsigned long long count) { return {static_cast<std::int64_t>(count)}; }

std::optional<MemoryV1> memory_of(const Driver& driver, Device device) {
  if (MemoryV2 memory; driver.call("nvmlDeviceGetMemoryInfo_v2", device, &memory) == kSuccess) {
    return MemoryV1{.total = memory.total, .free = memory.free, .used = memory.used};
  }
  if (MemoryV1 memory; driver.call("nvmlDeviceGetMemoryInfo", device, &memory) == kSuccess) return memory;
  return std::nullopt;
}

GpuCard open_card(Driver& driver, unsigned index) {
  Device& device = driver.devices.emplace_back();
  nvml::Text text{};
  const auto size = static_cast<unsigned>(text.size());
  int result = driver.call("nvmlDeviceGetHandleByIndex_v2", index, &device);
  if (result == kSuccess) result = driver.call("nvmlDeviceGetUUID", device, text.data(), size);
  GpuCard card{.uuid = driver.uuids.emplace_back(text.data())};
  if (result != kSuccess) {
    card.fault = driver.explain(result);
    device = nullptr;
    return card;
  }
  if (driver.call("nvmlDeviceGetName", device, text.data(), size) == kSuccess) card.name = text.data();
  if (const auto memory = memory_of(driver, device)) card.memory = bytes(memory->total);
  if (PciInfo pci; driver.call("nvmlDeviceGetPciInfo_v3", device, &pci) == kSuccess)
    card.pci = pci.bus_id.data();
  if (unsigned node = 0;
      driver.call("nvmlDeviceGetNumaNodeId", device, &node) == kSuccess && static_cast<int>(node) >= 0) {
    card.numa_node = static_cast<int>(node);
  }
  if (unsigned minor = 0; driver.call("nvmlDeviceGetMinorNumber", device, &minor) == kSuccess)
    card.minor = static_cast<int>(minor);
  card.mig_mode = nvml::mig_mode_of(driver, device).value_or(false);
  if (!card.mig_mode) return card;
  if (Result<std::vector<MigInstance>> instances = nvml::instances_on(driver, device)) {
    card.instances = std::move(*instances);
  } else {
    card.fault = "its MIG instances can't be listed: " + instances.error().message;
  }
  return card;
}

// Asked pair by pair, since behind an NVSwitch a link's own far end is only the switch.
bool are_linked(const Driver& driver, Device a, Device b) {
  int status = -1;
  return a != nullptr && b != nullptr &&
         driver.call("nvmlDeviceGetP2PStatus", a, b, kNvLinkCapability, &status) == kSuccess &&
         status == kPeersSupported;
}

GpuIslands islands_of(const Driver& driver) {
  GpuIslands islands;
  for (int index = 0; index < std::ssize(driver.devices); ++index) {
    const auto joins = [&](const std::vector<int>& island) {
      return std::ranges::all_of(island, [&](int member) {
        return are_linked(driver, driver.devices[member], driver.devices[index]);
      });
    };
    const auto island = std::ranges::find_if(islands, joins);
    (island == islands.end() ? islands.emplace_back() : *island).push_back(index);
  }
  return islands;
}

// The NVLink domain that reaches beyond this node, if the card is in one. A cluster of all zeros is none.
Result<std::string> fabric_of(const Driver& driver, Device device) {
  FabricInfo fabric;
  if (device == nullptr || driver.call("nvmlDeviceGetGpuFabricInfoV", device, &fabric) != kSuccess ||
      fabric.state == kNoFabric)
    return "";
  if (fabric.state != kFabricReady || fabric.status != kSuccess)
    return fail(ErrorCode::kUnavailable, "its NVLink fabric was not ready, so its domain is unknown",
                "restart the agent once it is");
  if (fabric.cluster == FabricInfo{}.cluster) return "";
  std::string name;
  for (const unsigned byte : fabric.cluster) name += fmt::format("{:02x}", byte);
  return fmt::format("{}.{}", name, fabric.clique);
}

std::vector<ProcessInfo> processes_on(const Driver& driver, const char* function, Device device) {
  std::vector<ProcessInfo> found(64);
  for (int tries = 0; tries < 3; ++tries) {
    auto count = static_cast<unsigned>(found.size());
    const int result = driver.call(function, device, &count, found.data());
    found.resize(result == kBufferTooSmall ? count + 64 : count);
    if (result == kSuccess) return found;
    if (result != kBufferTooSmall) break;
  }
  return {};
}

}  // namespace

Nvml Nvml::discover(NodeReport& report) {
  Nvml nvml;
  const Result<os::SharedLibrary> library = os::SharedLibrary::load("libnvidia-ml.so.1");
  if (!library) return nvml;
  auto driver = std::make_shared<Driver>(*library);
  unsigned count = 0;
  int result = driver->call("nvmlInit_v2");
  if (result == kSuccess) result = driver->call("nvmlDeviceGetCount_v2", &count);
  if (result != kSuccess) {
    report.warnings.push_back("it offers no GPUs, since NVML failed: " + driver->explain(result));
    return nvml;
  }

  Hardware& hardware = report.hardware;
  for (unsigned index = 0; index < std::min<unsigned>(count, GpuSet::kCapacity); ++index) {
    const GpuCard& card = hardware.cards.edit().emplace_back(open_card(*driver, index));
    if (!card.fault.empty()) continue;
    const bool first = hardware.gpu_type.empty();
    const std::string model = format::gpu_model(card.name);
    hardware.gpu_type = first || hardware.gpu_type == model ? model : "mixed";
    hardware.gpu_memory = first ? card.memory : std::min(hardware.gpu_memory, card.memory);
    const Result<std::string> fabric = first ? fabric_of(*driver, driver->devices.back()) : "";
    if (!fabric) report.warnings.push_back(to_text(fabric.error()));
    if (fabric && !fabric->empty()) report.labels.emplace(kFabricLabel, *fabric);
  }
  hardware.gpus = {std::ssize(hardware.cards)};
  hardware.gpu_links = islands_of(*driver);
  for (Device device : driver->devices) driver->events.push_back(nvml::listen_for_xids(*driver, device));
  nvml.driver_ = std::move(driver);
  return nvml;
}

std::optional<Bytes> nvml::memory_used_of(const Driver& driver, Device device) {
  const std::optional<MemoryV1> memory = memory_of(driver, device);
  return memory ? std::optional(bytes(memory->used)) : std::nullopt;
}

std::map<int, Bytes> nvml::memory_by_process(const Driver& driver, Device device) {
  std::map<int, Bytes> found;  // A process may be in several lists.
  for (const char* function :
       {"nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetGraphicsRunningProcesses_v3",
        "nvmlDeviceGetMPSComputeRunningProcesses_v3"}) {
    for (const ProcessInfo& process : processes_on(driver, function, device)) {
      Bytes& memory = found[static_cast<int>(process.pid)];
      memory = std::max(memory, bytes(process.memory));
    }
  }
  return found;
}

std::string Nvml::folder() const { return driver_ ? driver_->library.folder() : ""; }

std::vector<GpuProcess> Nvml::processes() const {
  std::map<int, Bytes> on_all;
  for (Device device : driver_ ? driver_->devices : std::vector<Device>()) {
    if (device == nullptr) continue;
    for (const auto& [pid, memory] : nvml::memory_by_process(*driver_, device))
      on_all[pid] = on_all[pid] + memory;
  }
  std::vector<GpuProcess> processes;
  processes.reserve(on_all.size());
  for (const auto& [pid, memory] : on_all) processes.push_back({.pid = pid, .memory = memory});
  return processes;
}

}  // namespace muster::agent
