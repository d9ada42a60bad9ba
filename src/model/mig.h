#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/resources.h"

// A GPU that is partitioned has eight slices of memory. An instance covers a run of them, from one of the
// starts that its profile allows.
namespace muster {

inline constexpr int kMigSlices = 8;

using SliceMask = std::uint8_t;

[[nodiscard]] constexpr SliceMask slices_from(int start, int count) {
  return static_cast<SliceMask>(((1U << count) - 1) << start);
}

struct MigInstance {
  std::string profile;
  int start = 0;
  int slices = 0;
  std::string uuid;  // Only if it exists.

  [[nodiscard]] SliceMask mask() const { return slices_from(start, slices); }
  [[nodiscard]] GpuShare share() const { return kWholeGpu * slices / kMigSlices; }
};

// Every instance that could be made on an empty A100 or later with that much memory, the largest first.
[[nodiscard]] std::vector<MigInstance> possible_instances(Bytes gpu_memory);

// Higher where larger profiles can still be placed beside those slices, and in more ways.
[[nodiscard]] std::int64_t mig_prospects(SliceMask taken);

}  // namespace muster
