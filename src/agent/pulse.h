#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <set>
#include <span>

#include "protocol/messages.h"

namespace muster::agent {

// For how long a task has written nothing, and left its GPUs idle.
class Pulse {
 public:
  using Clock = std::chrono::steady_clock;

  // When `take` is next due, if the task is watched at all.
  [[nodiscard]] std::optional<Clock::time_point> next(const protocol::Launch& launch) const {
    return launch.watch_every ? std::optional(last_taken_ + *launch.watch_every) : std::nullopt;
  }
  void note_gpus(bool are_idle);
  // As if it had just been busy in every way.
  void reset();
  // `captured` rises with what comes through its pipes, and those of its steps.
  [[nodiscard]] protocol::Activity take(const protocol::Launch& launch, std::int64_t captured,
                                        std::span<const pid_t> processes);

 private:
  Clock::time_point last_taken_ = Clock::now();
  Clock::time_point last_output_ = last_taken_;
  std::optional<Clock::time_point> idle_since_;
  std::int64_t captured_ = 0;
  std::set<std::int64_t> positions_;
};

}  // namespace muster::agent
