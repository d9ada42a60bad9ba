#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>

// Slurm's commands, as names of this program. They only translate: whatever they can do, the API can.
namespace muster::slurm {

inline constexpr std::array<std::string_view, 10> kCommandNames{
    "sacct", "sacctmgr", "salloc", "sbatch", "scancel", "scontrol", "sinfo", "squeue", "srun", "sshare"};

// The exit status, unless `name` is none of them.
[[nodiscard]] std::optional<int> run(std::string_view name, std::span<const std::string> arguments);

}  // namespace muster::slurm
