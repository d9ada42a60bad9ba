#pragma once

#include "format/api_cluster.h"
#include "format/api_site.h"
#include "slurm/options.h"

// Slurm's partitions are the node sets, or in a cluster without any, the queues.
namespace muster::slurm {

[[nodiscard]] const std::vector<api::Destination>& partitions_of(const api::Site& site);
[[nodiscard]] std::string default_partition(const api::Site& site);
[[nodiscard]] bool is_in_partition(const api::Site& site, const api::Node& node,
                                   const std::string& partition);

// Each sets what the word stands for.
[[nodiscard]] Result<> apply_partition(const api::Site& site, const std::string& name, JobChange& change);
void apply_account(const api::Site& site, const std::string& name, JobChange& change);
// By --qos, --priority and --nice.
[[nodiscard]] Result<int> priority_for(const Given& given, const api::Site& site);

}  // namespace muster::slurm
