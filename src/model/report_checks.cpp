#include "model/report_checks.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/limits.h"

namespace muster {
namespace {

bool is_a_gpu(int index) { return index >= 0 && index < GpuSet::kCapacity; }

bool fits_a_card(const MigInstance& instance) {
  return instance.start >= 0 && instance.slices >= 1 && instance.slices <= kMigSlices &&
         instance.start <= kMigSlices - instance.slices;
}

}  // namespace

Result<> validate(const NodeReport& report) {
  const Hardware& hardware = report.hardware;
  if (hardware.runs_pods) return fail(ErrorCode::kInvalid, "an agent can't speak for a node of Kubernetes");
  if (hardware.gpus.count > GpuSet::kCapacity ||
      (!hardware.cards.empty() && std::ssize(hardware.cards) != hardware.gpus.count))
    return fail(ErrorCode::kInvalid,
                fmt::format("a node may have up to {} GPUs, and a card for each", GpuSet::kCapacity));
  for (const GpuCard& card : hardware.cards) {
    if (card.instances.size() > kMigSlices || !std::ranges::all_of(card.instances, fits_a_card))
      return fail(ErrorCode::kInvalid, "a MIG instance lies outside its card");
  }
  MUSTER_TRY(validate(NodeDeclaration{.gpu_links = hardware.gpu_links}));
  return validate(report.health);
}

Result<> validate(const NodeHealth& health) {
  if (health.gpus.size() <= GpuSet::kCapacity && health.failing.size() <= limits::kChecks &&
      std::ranges::all_of(health.gpus, is_a_gpu, &GpuHealth::index))
    return {};
  return fail(ErrorCode::kInvalid, "the node tells of GPUs or checks that it can't have");
}

}  // namespace muster
