#pragma once

#include <cstdint>
#include <optional>

#include "model/ids.h"
#include "model/time.h"

namespace muster {

// What a job waits for another to do.
enum class Milestone : std::uint8_t {
  kCompleted,
  kFailed,  // To end in any other way.
  kEnded,
  kStarted,
  kSameIndex,  // Each element of an array waits for the other array's element of its index to complete.
  kNamesakes,  // Its owner's earlier jobs of the same name have all ended.
};

struct Dependency {
  Milestone on = Milestone::kCompleted;
  JobRef job;        // Unless it is on namesakes.
  Duration delay{};  // After a start.

  friend bool operator==(const Dependency&, const Dependency&) = default;
};

// A dependency that is still open.
struct Awaited {
  JobId job{};
  Milestone on = Milestone::kCompleted;
  Duration delay{};
};

}  // namespace muster
