#pragma once

#include "slurm/columns.h"
#include "slurm/job_words.h"

namespace muster::slurm {

struct AccountedRow : JobRow {
  std::string_view cluster;
  char unit = 0;                                     // Of its sizes. Zero for whichever suits each.
  std::pair<std::int64_t, std::int64_t> worst_step;  // Exit code and signal.
};

// A name that is cut short means the first that begins so.
[[nodiscard]] std::span<const Field<AccountedRow>> sacct_fields();

}  // namespace muster::slurm
