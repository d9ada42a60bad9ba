#pragma once

#include <cstdint>
#include <functional>

namespace muster {

// A quick hash of several values, for tables in memory. It is never stored, and decides nothing.
class Digest {
 public:
  template <class T>
  Digest& add(const T& value) {
    value_ = (value_ ^ std::hash<T>()(value) ^ (value_ >> 32)) * 0x9E3779B97F4A7C15U;
    return *this;
  }

  [[nodiscard]] std::uint64_t value() const { return value_; }

 private:
  std::uint64_t value_ = 0;
};

}  // namespace muster
