#include "control/ports.h"

namespace muster::control {

int Ports::pick(const std::string& address, PortRange range, std::uint64_t seed) const {
  constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;  // Scatters neighbouring seeds.
  const int size = range.last - range.first + 1;
  const auto offset = static_cast<int>((seed * kGoldenRatio >> 32) % size);
  for (int step = 0; step < size; ++step) {
    const int port = range.first + ((offset + step) % size);
    if (!holders_.contains({port, address})) return port;
  }
  return range.first + offset;
}

void Ports::hold(const std::string& address, int port) { ++holders_[{port, address}]; }

void Ports::release(const std::string& address, int port) {
  if (const auto held = holders_.find({port, address}); --held->second == 0) holders_.erase(held);
}

}  // namespace muster::control
