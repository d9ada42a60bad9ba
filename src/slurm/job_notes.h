#pragma once

#include "slurm/sizing.h"

// A job's notes keep those of its options that listings show, that its variables repeat, and that `scontrol
// update` builds on. Each has its option's name. Besides, `tasks` is their number, `layout` how many are on
// each node, and `command` the script's path.
namespace muster::slurm {

[[nodiscard]] Notes notes_for(const Given& given, const Size& size, std::span<const std::int64_t> tasks);
[[nodiscard]] Given options_in(const Notes& notes);

// A list that is too long for a note is not shown.
void note_hosts(Notes& notes, const std::string& option, const HostList& hosts);

}  // namespace muster::slurm
