#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/booking.h"
#include "model/config.h"

namespace muster::sim {

struct ScenarioJob {
  JobSpec spec;
  Duration submit{};
  Duration runtime{};  // The scheduler never sees this, nor the exit code.
  int exit_code = 0;
  std::string user = "user";
  std::vector<std::string> groups;
  std::vector<std::string> after;  // By name, like these two.
  std::string near;
  std::string apart_from;

  // No file gives these.
  bool was_there_before = false;  // It ran or waited as a replayed period began.
  bool stays_home = false;        // No peer is offered it.
  bool takes_any_queue = false;   // Its own may have been only a default, so a peer need not have that.
  bool is_guest = false;          // A peer has sent it.
};

struct Event {
  enum class Action : std::uint8_t { kFail, kRecover, kDrain, kCancel, kDegrade, kReclaim, kCapacity };

  Duration at{};
  Action action = Action::kFail;
  std::string node;
  std::optional<int> gpu;  // If absent, it is about the whole node.
  std::string job;
  Duration notice{};  // Of a reclaim.
  std::string pool;   // Whose provider has capacity
  int nodes = 0;      // for so many from now on.
};

struct Scenario {
  Config config;
  std::vector<ScenarioJob> jobs;
  std::vector<Event> events;
  std::vector<BookingRequest> reservations;
  JobSpec trace_defaults;  // For what a trace does not say, such as that its jobs have checkpoints.
  std::optional<Duration> until;
  bool wants_advice = true;  // For the jobs that wait then.
};

// A configuration is a scenario without jobs.
[[nodiscard]] Result<Scenario> parse_scenario(std::string_view text, const std::string& source);

}  // namespace muster::sim
