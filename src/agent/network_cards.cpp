#include "agent/network_cards.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>

#include "format/units.h"
#include "os/files.h"

namespace muster::agent {
namespace {

// Where a device hangs: /sys/devices/pci0000:16/0000:16:01.0/0000:17:00.0 has a folder for each bridge.
struct Position {
  std::string path;
  std::string numa_node;
};

struct Nic {
  std::string name;
  Position position;
  int cards = 0;
};

Position position_of(const std::string& device) {
  std::array<char, PATH_MAX> path{};
  if (::realpath(device.c_str(), path.data()) == nullptr) return {};
  return {.path = path.data(), .numa_node = os::read_file(device + "/numa_node").value_or("")};
}

std::ptrdiff_t bridges_in_common(const Position& a, const Position& b) {
  return std::count(a.path.begin(), std::ranges::mismatch(a.path, b.path).in1, '/');
}

bool is_up(const std::string& nic) {
  return std::ranges::any_of(os::list_folder(nic + "/ports"), [&](const std::string& port) {
    return os::read_file(fmt::format("{}/ports/{}/state", nic, port)).value_or("").starts_with("4:");
  });
}

}  // namespace

void find_nearest_nics(std::vector<GpuCard>& cards, const std::string& sysfs) {
  std::vector<Nic> nics;
  const std::string folder = sysfs + "/class/infiniband/";
  for (const std::string& name : os::list_folder(folder)) {
    if (is_up(folder + name))
      nics.push_back({.name = name, .position = position_of(folder + name + "/device")});
  }
  std::ranges::sort(nics, NameOrder{}, &Nic::name);
  for (GpuCard& card : cards) {
    // NVML writes the domain with eight digits, and Linux with at least four.
    const std::string address = format::lower_case(
        card.pci.starts_with("0000") && card.pci.find(':') == 8 ? card.pci.substr(4) : card.pci);
    const Position own = position_of(fmt::format("{}/bus/pci/devices/{}", sysfs, address));
    if (nics.empty() || address.empty() || own.path.empty()) continue;
    Nic& nearest = *std::ranges::min_element(nics, {}, [&](const Nic& nic) {
      return std::tuple(-bridges_in_common(own, nic.position), nic.position.numa_node != own.numa_node,
                        nic.cards);
    });
    ++nearest.cards;
    card.nic = nearest.name;
  }
}

std::optional<std::int64_t> bytes_sent_by(const std::string& nic, const std::string& sysfs) {
  constexpr std::int64_t kBytesInACount = 4;
  constexpr std::int64_t kMostCounts = INT64_MAX / 1024;
  if (nic.empty()) return std::nullopt;
  const std::string ports = fmt::format("{}/class/infiniband/{}/ports", sysfs, nic);
  std::optional<std::int64_t> sent;
  for (const std::string& port : os::list_folder(ports)) {
    const std::string text =
        os::read_file(fmt::format("{}/{}/counters/port_xmit_data", ports, port)).value_or("");
    if (const auto count = format::parse_integer(format::trimmed(text), 0, kMostCounts))
      sent = sent.value_or(0) + (*count * kBytesInACount);
  }
  return sent;
}

}  // namespace muster::agent
