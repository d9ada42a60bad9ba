#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/job_spec.h"

// Single values, as Slurm spells them.
namespace muster::slurm {

// MINUTES, MM:SS, HH:MM:SS, D-HH, D-HH:MM or D-HH:MM:SS. Nothing for 0 and UNLIMITED.
[[nodiscard]] Result<std::optional<Duration>> parse_time_limit(std::string_view text);
// Mebibytes, unless it has a unit.
[[nodiscard]] Result<Bytes> parse_memory(std::string_view text);

enum class Leaning : std::uint8_t { kFuture, kPast };  // Of a time of day without a date.
// now+2hours, tomorrow, noon, 16:00, 2026-03-01, 2026-03-01T16:00, 03/01/26-16:00; in the local time zone.
[[nodiscard]] Result<Instant> parse_moment(std::string_view text, Instant now,
                                           Leaning leaning = Leaning::kFuture);

// NAME[:TYPE][:COUNT]
struct Gres {
  std::string name;
  std::string type;
  Quantity count{Quantity::kOne};
};
[[nodiscard]] Result<std::vector<Gres>> parse_gres(std::string_view text);
// NAME[@SERVER][:COUNT], between commas.
[[nodiscard]] Result<Quantities> parse_licences(std::string_view text);
struct GpuCount {
  std::string type;
  int count = 0;
};
// [TYPE:]COUNT
[[nodiscard]] Result<GpuCount> parse_gpu_count(std::string_view text);

struct Dependencies {
  std::vector<Dependency> all;
  bool any_will_do = false;
};
// afterok:12:13,singleton or afterok:12?afternotok:13
[[nodiscard]] Result<Dependencies> parse_dependencies(std::string_view text);
// From muster's own spelling.
[[nodiscard]] std::string dependencies_text(std::string_view native);

struct StepName {
  JobRef job;
  std::optional<int> step;
  bool is_batch = false;
};
// 12, 12_3, 12_[1-3,7], 12.0 or 12.batch, between commas.
[[nodiscard]] Result<std::vector<StepName>> parse_job_list(std::string_view text);

// 1-02:03:04, and below a day 02:03:04.
[[nodiscard]] std::string long_duration(Duration duration);
// The same, but 2:03:04 and 3:04.
[[nodiscard]] std::string short_duration(Duration duration);
// 2026-03-01T16:00:00, or as SLURM_TIME_FORMAT says.
[[nodiscard]] std::string timestamp(Instant at);
// As it heads a long listing.
[[nodiscard]] std::string date_line(Instant at);
// In the largest unit that is exact: 2G, 1500M.
[[nodiscard]] std::string memory_text(Bytes size);
// cpu=4,mem=2G,node=2,gres/gpu=2, without what is zero.
[[nodiscard]] std::string tres_text(MilliCpus cpus, Bytes memory, std::int64_t nodes, MilliGpus gpus,
                                    std::string_view gpu_type);

}  // namespace muster::slurm
