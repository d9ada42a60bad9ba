#pragma once

#include "model/job.h"

namespace muster {

// The nodes at which a job makes an hour's progress in an hour. An elastic one's speed goes with its nodes.
[[nodiscard]] std::int64_t full_size(const Job& job, const Attempt& attempt);

// What its attempts that are over have done and saved. A checkpoint keeps all when the job is told to stop,
// and whole intervals when its node fails.
[[nodiscard]] Duration progress_of(const Job& job);

// If it needs all of its time limit. Requires: it has one.
[[nodiscard]] Duration work_left(const Job& job);

}  // namespace muster
