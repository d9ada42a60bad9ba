#pragma once

#include <span>
#include <string>
#include <vector>

#include "sim/summary.h"

namespace muster::sim {

// One simulation, with all that a report says of it.
struct Run {
  std::string name;
  Scenario scenario;
  Schedule schedule;
  Summary summary;
  std::vector<std::string> notes;
  bool is_peer = false;  // Of the first. Otherwise it has the same jobs.
};

// An HTML page that needs no other file and runs no script.
[[nodiscard]] std::string page_of(std::span<const Run> runs);

}  // namespace muster::sim
