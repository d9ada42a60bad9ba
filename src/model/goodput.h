#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "model/job.h"

namespace muster {

// What became of the GPU time of a job's ended attempts, in GPU seconds.
struct Goodput {
  std::int64_t kept = 0;
  // To hardware, program, stall, preemption, move, requeue, time_limit, cancellation or suspension.
  std::map<std::string, std::int64_t> lost;
  bool is_estimate = false;  // It takes the job's word that it saves at its interval, and when told to.

  [[nodiscard]] std::int64_t total() const;
};

// Nothing unless an attempt with GPUs has ended.
[[nodiscard]] std::optional<Goodput> goodput_of(const Job& job);
// The part of an attempt that the job can't go on from. Requires: it was cut short, and has ended.
[[nodiscard]] Duration time_lost(const Job& job, const Attempt& attempt);

}  // namespace muster
