#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "format/json_writer.h"
#include "sim/simulator.h"

namespace muster::sim {

// Of the jobs that started. Times are seconds.
struct Waits {
  std::string of;  // A queue or a size, or nothing for all.
  std::int64_t jobs = 0;
  double mean = 0;  // To the first start.
  double median = 0;
  double p95 = 0;
  double longest = 0;
  double mean_delay =
      0;  // Of those that ran their course: all their time in the system beyond their run time.
  double mean_slowdown = 0;
  double gpu_hours = 0;
  std::int64_t preemptions = 0;
};

struct Summary {
  std::map<JobState, std::int64_t> states;
  Instant first;  // The first submission,
  Instant last;   // and the last end, or `until` if jobs were left.
  std::int64_t gpus = 0;
  double mean_time_in_system = 0;
  double mean_jobs_in_system = 0;
  double gpu_utilization = 0;
  double cpu_utilization = 0;
  Stranded stranded;
  Stranded stranded_at_end;
  std::int64_t moves = 0;
  std::optional<std::int64_t> deadlines_missed;  // If any job has one.
  Tolls tolls;
  std::string currency;
  std::vector<PoolStatus> pools;
  Waits all;
  std::vector<Waits> by_queue;
  std::vector<Waits> by_size;
};

[[nodiscard]] Summary summarize(const Scenario& scenario, const Schedule& schedule);
// The members of a map that the caller has begun.
void write_members(format::JsonWriter& json, const Summary& summary);

[[nodiscard]] inline double seconds(Duration time) { return std::chrono::duration<double>(time).count(); }
// For people: 1h30m.
[[nodiscard]] std::string span_text(double seconds);

// A line of the table that both the terminal and the page show.
struct Figure {
  std::string label;
  std::string value;  // Empty if it does not apply.
};
[[nodiscard]] std::vector<Figure> headline_figures(const Summary& summary);

}  // namespace muster::sim
