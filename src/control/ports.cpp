#include "control/ports.h"

namespace muster::control {

std::vector<int> Ports::pick(const std::string& address, PortRange range, std::uint64_t seed,
                             int count) const {
  constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;  // Scatters neighbouring seeds.
  const int size = range.last - range.first + 1;
  const auto offset = static_cast<int>((seed * kGoldenRatio >> 32) % size);
  std::vector<int> ports;
  for (int step = 0; std::ssize(ports) < count; ++step) {
    const int port = range.first + ((offset + step) % size);
    if (step >= size || !holders_.contains({port, address})) ports.push_back(port);
  }
  return ports;
}

void Ports::hold(const std::string& address, int port) { ++holders_[{port, address}]; }

void Ports::release(const std::string& address, int port) {
  if (const auto held = holders_.find({port, address}); --held->second == 0) holders_.erase(held);
}

}  // namespace muster::control
