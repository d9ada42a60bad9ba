#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/resources.h"
#include "model/time.h"

// What is wrong with a node, as its agent sees it, and what is being done about that.
namespace muster {

enum class GpuGrade : std::uint8_t {
  kHealthy,
  kDegrading,  // It gets no new work, and jobs that can leave it do.
  kFailed,     // What runs on it is stopped too.
};

struct Evidence {
  std::string text;
  int points = 0;  // Off the score.
  Instant at;

  friend bool operator==(const Evidence&, const Evidence&) = default;
};

struct GpuHealth {
  static constexpr int kFullScore = 100;

  int index = 0;
  GpuGrade grade = GpuGrade::kHealthy;
  int score = kFullScore;
  Instant since;                   // It has had that grade.
  std::vector<Evidence> evidence;  // The weightiest first.

  // "GPU 3 has failed: Xid 79, ...".
  [[nodiscard]] std::string summary() const;

  friend bool operator==(const GpuHealth&, const GpuHealth&) = default;
};

struct FailedCheck {
  std::string name;
  std::string output;
  Instant since;

  friend bool operator==(const FailedCheck&, const FailedCheck&) = default;
};

// One of the site's hooks, which an empty node is to run once.
struct Chore {
  enum class Kind : std::uint8_t { kRepair, kReboot };

  Kind kind = Kind::kRepair;
  Instant ordered;  // Tells it from others.

  friend bool operator==(const Chore&, const Chore&) = default;
};

struct ChoreResult {
  Instant ordered;
  bool succeeded = false;
  std::string output;

  friend bool operator==(const ChoreResult&, const ChoreResult&) = default;
};

struct NodeHealth {
  std::vector<GpuHealth> gpus;            // Only those with any evidence.
  Instant cleared;                        // The last clearing of that evidence of which the agent has heard.
  std::vector<std::string> missing_gpus;  // By UUID: it has had them, and has nothing in their place.
  std::vector<FailedCheck> failing;
  bool unchecked = false;  // Some check has yet to run since the agent's start, or since a chore.
  std::optional<ChoreResult> last_chore;
  std::optional<Instant> reclaim_at;  // When its cloud has said that it will take the machine back.

  [[nodiscard]] GpuSet gpus_at_least(GpuGrade grade) const;
  // Null if nothing is known against it.
  [[nodiscard]] const GpuHealth* find_gpu(int index) const;

  friend bool operator==(const NodeHealth&, const NodeHealth&) = default;
};

}  // namespace muster
