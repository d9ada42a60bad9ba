#include "slurm/commands.h"

#include <algorithm>

#include "slurm/tool.h"

namespace muster::slurm {

std::optional<int> run(std::string_view name, std::span<const std::string> arguments) {
  constexpr std::array kBodies{sacct,    sacctmgr, salloc, sbatch, scancel,
                               scontrol, sinfo,    squeue, srun,   sshare};
  static_assert(kBodies.size() == kCommandNames.size());
  const auto* const known = std::ranges::find(kCommandNames, name);
  if (known == kCommandNames.end()) return std::nullopt;
  Tool tool(*known, arguments);
  const Result<int> status = kBodies.at(known - kCommandNames.begin())(tool);
  if (!status) tool.complain(status.error());
  return tool.flush() ? status.value_or(tool.status_of_failure()) : 1;
}

}  // namespace muster::slurm
