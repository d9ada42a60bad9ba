#include "model/node.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "model/text.h"

namespace muster {

GpuSet Hardware::usable_gpus() const {
  GpuSet usable;
  for (int index = 0; index < std::min<std::int64_t>(gpus.count, GpuSet::kCapacity); ++index) {
    if (index >= std::ssize(cards) || (cards[index].fault.empty() && !cards[index].mig_mode))
      usable.insert(index);
  }
  return usable;
}

GpuSet Hardware::working_gpus() const {
  GpuSet working = usable_gpus();
  for (int index = 0; index < std::min<std::int64_t>(std::ssize(cards), GpuSet::kCapacity); ++index) {
    if (cards[index].fault.empty() && (mig || !cards[index].instances.empty())) working.insert(index);
  }
  return working;
}

std::vector<MigInstance> Hardware::instances_on(int card) const {
  if (card < std::ssize(cards) && !cards[card].instances.empty()) return cards[card].instances;
  return mig ? possible_instances(gpu_memory) : std::vector<MigInstance>();
}

Hardware as_declared(Hardware found, const NodeDeclaration& declared) {
  found.cpus = declared.cpus.value_or(found.cpus);
  found.memory = declared.memory.value_or(found.memory);
  if (declared.gpus) {
    found.gpus = declared.gpus->count;
    found.gpu_type = declared.gpus->type;
    found.gpu_memory = {};
    found.cards = {};
    found.share_limit = ShareLimit::kNone;
    const std::vector<int> all = found.usable_gpus().indices();
    found.gpu_links = all.empty() ? GpuIslands{} : GpuIslands{all};
  }
  if (!found.runs_pods) found.resources = declared.resources;
  found.runs_pods |= declared.runs_pods;
  found.mig = declared.mig.value_or(found.mig);
  found.gpu_memory = declared.gpu_memory.value_or(found.gpu_memory);
  if (!declared.gpu_links.empty()) found.gpu_links = declared.gpu_links;
  return declared.login == true ? Hardware{} : found;
}

Result<> validate_name(std::string_view what, std::string_view name) {
  constexpr std::size_t kLongest = 64;
  const auto alphanumeric = [](char c) {
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  };
  const auto allowed = [&](char c) { return alphanumeric(c) || c == '.' || c == '-' || c == '_'; };
  if (!name.empty() && name.size() <= kLongest && alphanumeric(name[0]) &&
      std::ranges::all_of(name, allowed)) {
    return {};
  }
  return fail(ErrorCode::kInvalid, fmt::format("{} is not a valid name for a {}", in_quotes(name), what),
              fmt::format("use up to {} letters, digits, dots, dashes and underscores", kLongest));
}

Result<> validate(const NodeDeclaration& declared) {
  if (declared.cpus == MilliCpus{0}) return fail(ErrorCode::kInvalid, "a node needs more than 0 CPUs");
  if (declared.memory && *declared.memory < kMebibyte) {
    return fail(ErrorCode::kInvalid, "a node needs at least 1M of memory");
  }
  for (const std::string& taint : declared.taints) MUSTER_TRY(validate_name("taint", taint));
  if (declared.mig == true && declared.gpus && !declared.gpu_memory) {
    return fail(ErrorCode::kInvalid, "mig needs gpu_memory, since profiles are named after it",
                "add it, such as gpu_memory: 80G");
  }
  const std::int64_t gpus = declared.gpus ? declared.gpus->count.count : GpuSet::kCapacity;
  std::set<int> linked;
  for (const std::vector<int>& island : declared.gpu_links) {
    for (const int index : island) {
      if (index < 0 || index >= gpus) {
        return fail(ErrorCode::kInvalid,
                    fmt::format("gpu_links names GPU {}, but the node has {}", index, counted(gpus, "GPU")),
                    "they are numbered from 0");
      }
      if (!linked.insert(index).second) {
        return fail(ErrorCode::kInvalid, fmt::format("gpu_links names GPU {} twice", index));
      }
    }
  }
  return {};
}

}  // namespace muster
