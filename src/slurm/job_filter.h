#pragma once

#include "slurm/job_words.h"
#include "slurm/options.h"
#include "slurm/values.h"

namespace muster::slurm {

// The options by which squeue, sacct and scancel choose jobs: user, me, name, partition, account, qos,
// reservation, wckey, nodelist and states.
class JobFilter {
 public:
  [[nodiscard]] static Result<JobFilter> read(const Given& given, std::vector<StepName> named);

  // As much of it as the server can apply.
  [[nodiscard]] api::RowQuery query() const;
  [[nodiscard]] bool passes(const JobRow& row) const;

  [[nodiscard]] bool chooses_any() const;
  [[nodiscard]] const std::vector<StepName>& named() const { return named_; }
  [[nodiscard]] const std::vector<std::string_view>& states() const { return states_; }

 private:
  std::vector<StepName> named_;
  std::vector<std::string> users_;
  std::vector<std::string> names_;
  std::vector<std::string> partitions_;
  std::vector<std::string> accounts_;
  std::vector<std::string> qos_;
  std::vector<std::string> reservations_;
  std::vector<std::string> wckeys_;
  std::vector<std::string> nodes_;
  std::vector<std::string_view> states_;
};

[[nodiscard]] std::string own_user_name();

[[nodiscard]] bool is_of_job(const JobRow& row, const StepName& name);
// Unless only other steps, or those of other jobs, are named.
[[nodiscard]] bool is_among(const JobRow& step, std::span<const StepName> named);

}  // namespace muster::slurm
