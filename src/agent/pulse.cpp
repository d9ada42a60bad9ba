#include "agent/pulse.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "format/units.h"
#include "os/files.h"

namespace muster::agent {
namespace {

// How far each has got in the files that are its standard streams. The kernel knows that without asking a
// file system that may hang, and also where a script has sent them elsewhere.
std::set<std::int64_t> positions_of(std::span<const pid_t> processes) {
  constexpr std::string_view kLabel = "pos:";
  std::set<std::int64_t> positions;
  for (const pid_t pid : processes) {
    for (const int stream : {1, 2}) {
      const std::string about = os::read_file(fmt::format("/proc/{}/fdinfo/{}", pid, stream)).value_or("");
      if (!about.starts_with(kLabel)) continue;
      const std::string_view number =
          std::string_view(about).substr(kLabel.size(), about.find('\n') - kLabel.size());
      if (const auto position = format::parse_integer(format::trimmed(number), 1, INT64_MAX))
        positions.insert(*position);
    }
  }
  return positions;
}

}  // namespace

void Pulse::note_gpus(bool are_idle) {
  idle_since_ = are_idle ? std::optional(idle_since_.value_or(Clock::now())) : std::nullopt;
}

void Pulse::reset() {
  last_output_ = Clock::now();
  idle_since_.reset();
}

protocol::Activity Pulse::take(const protocol::Launch& launch, std::int64_t captured,
                               std::span<const pid_t> processes) {
  const Clock::time_point now = last_taken_ = Clock::now();
  const std::set<std::int64_t> before = std::exchange(positions_, positions_of(processes));
  if (std::exchange(captured_, captured) != captured || !std::ranges::includes(before, positions_))
    last_output_ = now;

  protocol::Activity activity{.task = launch.task,
                              .silent_for = std::chrono::floor<Duration>(now - last_output_)};
  if (const auto gpus = launch.env.find("CUDA_VISIBLE_DEVICES");
      gpus != launch.env.end() && !gpus->second.empty())
    activity.idle_for = std::chrono::floor<Duration>(now - idle_since_.value_or(now));
  return activity;
}

}  // namespace muster::agent
