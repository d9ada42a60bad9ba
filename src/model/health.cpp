#include "model/health.h"

#include <fmt/core.h>

#include <algorithm>

namespace muster {

std::string GpuHealth::summary() const {
  const char* state = grade == GpuGrade::kFailed ? "has failed" : "is degrading";
  if (grade == GpuGrade::kHealthy) return fmt::format("GPU {} is healthy", index);
  return fmt::format("GPU {} {}{}", index, state, evidence.empty() ? "" : ": " + evidence.front().text);
}

GpuSet NodeHealth::gpus_at_least(GpuGrade grade) const {
  GpuSet found;
  for (const GpuHealth& gpu : gpus) {
    if (gpu.grade >= grade && gpu.index >= 0 && gpu.index < GpuSet::kCapacity) found.insert(gpu.index);
  }
  return found;
}

const GpuHealth* NodeHealth::find_gpu(int index) const {
  const auto found = std::ranges::find(gpus, index, &GpuHealth::index);
  return found == gpus.end() ? nullptr : &*found;
}

}  // namespace muster
