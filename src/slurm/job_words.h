#pragma once

#include "format/job_rows.h"

// A job's row in Slurm's words, for squeue, sacct and scontrol alike.
namespace muster::slurm {

using api::JobRow;

// Slurm's MinJobAge: for so long, squeue and scontrol list a job that has ended.
inline constexpr Duration kShownAfterEnd = 5min;
// The number under which sacct's row for a batch script goes.
inline constexpr std::int64_t kBatchStep = -2;

struct StateName {
  std::string_view name;
  std::string_view code;
};
[[nodiscard]] const StateName& state_of(const JobRow& row);
// Names or codes in any letter case, as names. `all` gives none.
[[nodiscard]] Result<std::vector<std::string_view>> parse_states(std::span<const std::string> words);
[[nodiscard]] bool has_ended(const JobRow& row);
[[nodiscard]] bool is_held(const JobRow& row);
// To Slurm's tools, 0 means that it is held, so any other has at least 1.
[[nodiscard]] std::int64_t priority_of(const JobRow& row);

// 12, 12_3 or 12_[4-9%2], and for a step .0 or .batch after that.
[[nodiscard]] std::string id_text(const JobRow& row);
[[nodiscard]] std::string_view reason_text(const JobRow& row);
[[nodiscard]] std::string_view partition_of(const JobRow& row);
[[nodiscard]] std::string_view account_of(const JobRow& row);
[[nodiscard]] std::string_view qos_of(const JobRow& row);
[[nodiscard]] std::string group_of(const JobRow& row);
[[nodiscard]] std::string first_node_of(const JobRow& row);
[[nodiscard]] std::int64_t cpus_of(const JobRow& row);
[[nodiscard]] std::int64_t tasks_of(const JobRow& row);
[[nodiscard]] std::string exit_text(const JobRow& row);
[[nodiscard]] std::string tres_of(const JobRow& row);
[[nodiscard]] std::string gpus_per_node_text(const JobRow& row);
// By the option of that name.
[[nodiscard]] std::string asked_gpus_text(const JobRow& row, std::string_view option);
[[nodiscard]] std::string memory_per_node_text(const JobRow& row);
// Of a file that the job names, as far as that is known.
[[nodiscard]] std::string path_text(const JobRow& row, std::string_view pattern);

[[nodiscard]] Duration run_time_of(const JobRow& row);
// Until it started, or so far.
[[nodiscard]] Duration wait_of(const JobRow& row);
// What is left of its time limit after `used`.
[[nodiscard]] std::string limit_text(const JobRow& row, std::string (*print)(Duration), Duration used = {});
// When it ended, or at the latest will.
[[nodiscard]] std::int64_t end_of(const JobRow& row);
[[nodiscard]] std::string time_text(std::int64_t milliseconds, std::string_view unknown);
[[nodiscard]] std::string or_else(std::string_view text, std::string_view otherwise);
[[nodiscard]] std::string or_null(std::string_view text);

// Slurm lists a batch script as a step of its job.
[[nodiscard]] bool has_batch_step(const JobRow& job);
[[nodiscard]] JobRow batch_step_of(const JobRow& job, const std::string& first_node);

// A row for each element that this one stands for, or else itself.
void each_element(const JobRow& row, const std::function<void(const JobRow&)>& on_row);

}  // namespace muster::slurm
