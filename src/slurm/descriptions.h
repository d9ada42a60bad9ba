#pragma once

#include "format/api_cluster.h"
#include "format/api_jobs.h"
#include "format/api_site.h"
#include "slurm/job_words.h"

// Things as `scontrol show` gives them: lines of KEY=VALUE words. An empty line is left out. A key that means
// nothing here has Slurm's default, since programs look it up.
namespace muster::slurm {

using Description = std::vector<std::string>;

// With `tasks`, also what it has on each node.
[[nodiscard]] Description describe_job(const JobRow& row, std::span<const api::Task> tasks);
[[nodiscard]] Description describe_step(const JobRow& row);
[[nodiscard]] Description describe(const api::Node& node, const api::Site& site);
[[nodiscard]] Description describe(const api::Destination& partition, const api::Site& site,
                                   std::span<const api::Node> nodes);
[[nodiscard]] Description describe(const Booking& booking);

}  // namespace muster::slurm
