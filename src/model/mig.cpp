#include "model/mig.h"

#include <fmt/core.h>

#include <array>

namespace muster {
namespace {

struct Profile {
  int compute = 0;
  int slices = 0;
  int last_start = 0;  // The others are the multiples of its size before it.
};

constexpr std::array<Profile, 6> kProfiles{
    {{7, 8, 0}, {4, 4, 0}, {3, 4, 4}, {2, 2, 4}, {1, 2, 6}, {1, 1, 6}}};

std::int64_t nearest(std::int64_t whole, std::int64_t parts) { return (whole + (parts / 2)) / parts; }

}  // namespace

std::vector<MigInstance> possible_instances(Bytes gpu_memory) {
  std::vector<MigInstance> all;
  const std::int64_t gibibytes = nearest(gpu_memory.count, kGibibyte.count);
  if (gibibytes < kMigSlices) return all;
  for (const auto& [compute, slices, last_start] : kProfiles) {
    const std::string name = fmt::format("{}g.{}gb", compute, nearest(gibibytes * slices, kMigSlices));
    for (int start = 0; start <= last_start; start += slices)
      all.push_back({.profile = name, .start = start, .slices = slices});
  }
  return all;
}

std::int64_t mig_prospects(SliceMask taken) {
  std::int64_t prospects = 0;
  for (const Profile& profile : kProfiles) {
    prospects *= kMigSlices;
    for (int start = 0; start <= profile.last_start; start += profile.slices)
      prospects += (slices_from(start, profile.slices) & taken) == 0 ? 1 : 0;
  }
  return prospects;
}

}  // namespace muster
