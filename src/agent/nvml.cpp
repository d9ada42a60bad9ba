#include "agent/nvml.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "format/units.h"
#include "os/shared_library.h"

namespace muster::agent {
namespace {

// The part of NVML's binary interface that we use. Its own header may not be redistributed.
using Device = struct OpaqueDevice*;
constexpr int kSuccess = 0;
constexpr int kFunctionNotFound = 13;
constexpr int kNvLinkCapability = 2;
constexpr int kPeersSupported = 0;
using Text = std::array<char, 96>;

struct MemoryV2 {
  unsigned version = sizeof(MemoryV2) | (2U << 24);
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

struct Utilization {
  unsigned gpu = 0;
  unsigned memory = 0;
};

Bytes bytes(unsigned long long count) { return {static_cast<std::int64_t>(count)}; }

}  // namespace

struct Nvml::Driver {
  os::SharedLibrary library;
  std::vector<Device> devices;  // Null for a card that can't be opened.
  std::vector<GpuCard> cards;

  // An older driver lacks the newer functions.
  template <class... Arguments>
  [[nodiscard]] int call(const char* name, Arguments... arguments) const {
    auto* function = library.find<int(Arguments...)>(name);
    return function == nullptr ? kFunctionNotFound : function(arguments...);
  }

  [[nodiscard]] std::string explain(int result) const {
    auto* describe = library.find<const char*(int)>("nvmlErrorString");
    return describe == nullptr ? fmt::format("error {}", result) : describe(result);
  }

  [[nodiscard]] std::optional<MemoryV1> memory_of(Device device) const {
    if (MemoryV2 memory; call("nvmlDeviceGetMemoryInfo_v2", device, &memory) == kSuccess) {
      return MemoryV1{.total = memory.total, .free = memory.free, .used = memory.used};
    }
    if (MemoryV1 memory; call("nvmlDeviceGetMemoryInfo", device, &memory) == kSuccess) return memory;
    return std::nullopt;
  }

  void open_card(unsigned index) {
    Device& device = devices.emplace_back();
    GpuCard& card = cards.emplace_back();
    Text text{};
    const auto size = static_cast<unsigned>(text.size());
    int result = call("nvmlDeviceGetHandleByIndex_v2", index, &device);
    if (result == kSuccess) result = call("nvmlDeviceGetUUID", device, text.data(), size);
    if (result != kSuccess) {
      card.fault = explain(result);
      device = nullptr;
      return;
    }
    card.uuid = text.data();
    if (call("nvmlDeviceGetName", device, text.data(), size) == kSuccess) card.name = text.data();
    if (const auto memory = memory_of(device)) card.memory = bytes(memory->total);
    if (PciInfo pci; call("nvmlDeviceGetPciInfo_v3", device, &pci) == kSuccess) card.pci = pci.bus_id.data();
    if (unsigned node = 0;
        call("nvmlDeviceGetNumaNodeId", device, &node) == kSuccess && static_cast<int>(node) >= 0) {
      card.numa_node = static_cast<int>(node);
    }
    if (unsigned mig = 0, pending = 0;
        call("nvmlDeviceGetMigMode", device, &mig, &pending) == kSuccess && mig != 0) {
      card.fault = "MIG mode is on, and only whole GPUs are given out";
    }
  }

  // Asked pair by pair, since behind an NVSwitch a link's own far end is only the switch.
  [[nodiscard]] bool linked(int a, int b) const {
    int status = -1;
    return devices[a] != nullptr && devices[b] != nullptr &&
           call("nvmlDeviceGetP2PStatus", devices[a], devices[b], kNvLinkCapability, &status) == kSuccess &&
           status == kPeersSupported;
  }

  [[nodiscard]] GpuIslands islands() const {
    GpuIslands islands;
    for (int index = 0; index < std::ssize(devices); ++index) {
      const auto joins = [&](const std::vector<int>& island) {
        return std::ranges::all_of(island, [&](int member) { return linked(member, index); });
      };
      const auto island = std::ranges::find_if(islands, joins);
      (island == islands.end() ? islands.emplace_back() : *island).push_back(index);
    }
    return islands;
  }
};

Nvml Nvml::discover(Hardware& hardware, std::vector<std::string>& warnings) {
  Nvml nvml;
  const Result<os::SharedLibrary> library = os::SharedLibrary::load("libnvidia-ml.so.1");
  if (!library) return nvml;
  auto driver = std::make_shared<Driver>(*library);
  unsigned count = 0;
  int result = driver->call("nvmlInit_v2");
  if (result == kSuccess) result = driver->call("nvmlDeviceGetCount_v2", &count);
  if (result != kSuccess) {
    warnings.push_back("it offers no GPUs, since NVML failed: " + driver->explain(result));
    return nvml;
  }

  for (unsigned index = 0; index < std::min<unsigned>(count, GpuSet::kCapacity); ++index)
    driver->open_card(index);
  hardware.cards = driver->cards;
  hardware.gpus = {std::ssize(hardware.cards)};
  hardware.gpu_links = driver->islands();
  for (int index = 0; const GpuCard& card : hardware.cards) {
    if (card.fault.empty()) {
      const bool first = hardware.gpu_type.empty();
      const std::string model = gpu_model(card.name);
      hardware.gpu_type = first || hardware.gpu_type == model ? model : "mixed";
      hardware.gpu_memory = first ? card.memory : std::min(hardware.gpu_memory, card.memory);
    } else {
      warnings.push_back(fmt::format("no job gets GPU {}: {}", index, card.fault));
    }
    ++index;
  }
  nvml.driver_ = std::move(driver);
  return nvml;
}

std::vector<GpuReading> Nvml::read() const {
  std::vector<GpuReading> readings;
  for (std::size_t index = 0; driver_ && index < driver_->devices.size(); ++index) {
    Device device = driver_->devices[index];
    if (device == nullptr) continue;
    GpuReading& reading = readings.emplace_back(driver_->cards[index].uuid);
    if (Utilization busy; driver_->call("nvmlDeviceGetUtilizationRates", device, &busy) == kSuccess) {
      reading.utilization = static_cast<int>(busy.gpu);
    }
    if (const auto memory = driver_->memory_of(device)) reading.memory_used = bytes(memory->used);
  }
  return readings;
}

std::string gpu_model(std::string_view product) {
  constexpr std::array<std::string_view, 4> kBrands{"nvidia", "tesla", "geforce", "quadro"};
  constexpr std::array<std::string_view, 3> kVariants{"ti", "super", "ada"};
  std::string name = format::lower_case(product);
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, ' ');

  // The words up to the first with a digit name the model. What follows is its packaging, bar a few.
  std::string model;
  bool numbered = false;
  for (const std::string_view word : format::split(name, ' ')) {
    if (numbered ? std::ranges::count(kVariants, word) > 0 : std::ranges::count(kBrands, word) == 0)
      model += word;
    numbered |= word.find_first_of("0123456789") != std::string_view::npos;
  }
  return model.empty() ? "gpu" : model;
}

}  // namespace muster::agent
