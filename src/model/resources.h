#pragma once

#include <bit>
#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace muster {

// Amounts are integers, so that every replay agrees, and typed, so that a mix-up does not compile.
template <class Unit>
struct Amount {
  std::int64_t count = 0;

  friend constexpr auto operator<=>(Amount, Amount) = default;
  friend constexpr Amount operator+(Amount a, Amount b) { return {a.count + b.count}; }
  friend constexpr Amount operator-(Amount a, Amount b) { return {a.count - b.count}; }
  friend constexpr Amount operator*(Amount a, std::int64_t times) { return {a.count * times}; }
  friend constexpr Amount operator/(Amount a, std::int64_t parts) { return {a.count / parts}; }
};

using Gpus = Amount<struct GpuUnit>;
using MilliGpus = Amount<struct MilliGpuUnit>;
// A part of one card, in billionths: fine enough that shares given in mebibytes add up as their sizes do.
using GpuShare = Amount<struct GpuShareUnit>;
using MilliCpus = Amount<struct MilliCpuUnit>;
using Bytes = Amount<struct ByteUnit>;

inline constexpr MilliGpus kOneGpu{1000};
inline constexpr GpuShare kWholeGpu{1'000'000'000};
inline constexpr MilliCpus kOneCpu{1000};
inline constexpr Bytes kKibibyte{1024};
inline constexpr Bytes kMebibyte = kKibibyte * 1024;
inline constexpr Bytes kGibibyte = kMebibyte * 1024;

[[nodiscard]] constexpr MilliGpus as_milli(Gpus gpus) { return kOneGpu * gpus.count; }
// Rounded up.
[[nodiscard]] constexpr MilliGpus as_milli(GpuShare share) {
  return {((share.count * kOneGpu.count) + kWholeGpu.count - 1) / kWholeGpu.count};
}
// Rounded down.
[[nodiscard]] constexpr Gpus whole_gpus(MilliGpus gpus) { return {gpus.count / kOneGpu.count}; }
[[nodiscard]] constexpr bool is_fraction(MilliGpus gpus) { return gpus.count % kOneGpu.count != 0; }

// An amount of something that a site names, such as `2` licences or `600G` of scratch space.
struct Quantity {
  static constexpr std::int64_t kOne = 1000;

  std::int64_t count = 0;  // Bytes of a size, else thousandths.
  bool is_size = false;

  friend constexpr auto operator<=>(Quantity, Quantity) = default;
};

using Quantities = std::map<std::string, Quantity>;

// Ordered by scarcity: GPUs, then CPUs, then memory.
struct Resources {
  Gpus gpus;
  MilliCpus cpus;
  Bytes memory;

  [[nodiscard]] constexpr bool covers(const Resources& need) const {
    return gpus >= need.gpus && cpus >= need.cpus && memory >= need.memory;
  }

  friend constexpr auto operator<=>(const Resources&, const Resources&) = default;
  friend constexpr Resources operator+(const Resources& a, const Resources& b) {
    return {.gpus = a.gpus + b.gpus, .cpus = a.cpus + b.cpus, .memory = a.memory + b.memory};
  }
  friend constexpr Resources operator-(const Resources& a, const Resources& b) {
    return {.gpus = a.gpus - b.gpus, .cpus = a.cpus - b.cpus, .memory = a.memory - b.memory};
  }
};

// Some of one node's GPUs, by their index on that node.
class GpuSet {
 public:
  static constexpr int kCapacity = 64;

  // Requires: 0 <= index < kCapacity.
  constexpr void insert(int index) { bits_ |= std::uint64_t{1} << index; }

  [[nodiscard]] static constexpr GpuSet only(int index) {
    GpuSet one;
    one.insert(index);
    return one;
  }

  [[nodiscard]] constexpr bool contains(int index) const { return overlaps(only(index)); }
  [[nodiscard]] constexpr std::uint64_t bits() const { return bits_; }
  // Requires: it has a member.
  [[nodiscard]] constexpr int first() const { return std::countr_zero(bits_); }
  [[nodiscard]] constexpr Gpus size() const { return {std::popcount(bits_)}; }
  [[nodiscard]] constexpr bool overlaps(GpuSet other) const { return (bits_ & other.bits_) != 0; }

  // The `count` members with the lowest indices. Requires: there are that many.
  [[nodiscard]] constexpr GpuSet lowest(Gpus count) const {
    GpuSet rest = *this;
    for (std::int64_t taken = 0; taken < count.count; ++taken) rest.bits_ &= rest.bits_ - 1;
    return *this - rest;
  }

  [[nodiscard]] std::vector<int> indices() const {
    std::vector<int> found;
    for (std::uint64_t rest = bits_; rest != 0; rest &= rest - 1) found.push_back(std::countr_zero(rest));
    return found;
  }

  friend constexpr auto operator<=>(GpuSet, GpuSet) = default;
  friend constexpr GpuSet operator&(GpuSet a, GpuSet b) { return a - (a - b); }
  friend constexpr GpuSet operator+(GpuSet a, GpuSet b) {
    a.bits_ |= b.bits_;
    return a;
  }
  friend constexpr GpuSet operator-(GpuSet a, GpuSet b) {
    a.bits_ &= ~b.bits_;
    return a;
  }

 private:
  std::uint64_t bits_ = 0;
};

}  // namespace muster
