#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "model/job_spec.h"

namespace muster {

// The work of the large benchmarks: 1,000 teams in a tree of queues, with gangs, shares of a GPU, topology
// and preemption. Every run draws the same.
class Mix {
 public:
  static constexpr int kTeams = 1000;

  struct Draw {
    int team = 0;
    JobSpec spec;
  };

  // Each team runs so many kinds of job, over and over, as sweeps do. With 0, no two jobs need be alike.
  explicit Mix(int kinds_of_a_team);

  // The queues and levels for so many nodes of 8 GPUs, in YAML. Half of the GPUs are guaranteed, evenly.
  [[nodiscard]] static std::string config_for(std::int64_t nodes);

  // It has a name and an argument of its own, and sleeps for that long.
  [[nodiscard]] Draw next(Duration length);
  // The same, as the API takes it.
  [[nodiscard]] std::string next_as_json(Duration length);
  [[nodiscard]] std::int64_t below(std::int64_t bound) {
    return static_cast<std::int64_t>(random_() % bound);
  }

 private:
  [[nodiscard]] JobSpec new_kind(int team);

  std::mt19937_64 random_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  int kinds_of_a_team_;
  std::vector<JobSpec> kinds_;
  std::vector<std::string> patterns_;  // Of the kinds, once they are asked for in JSON.
  std::int64_t drawn_ = 0;
};

}  // namespace muster
