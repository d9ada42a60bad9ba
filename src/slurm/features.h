#pragma once

#include "format/api_cluster.h"

// Slurm's features are read off a node's labels and its GPU model.
namespace muster::slurm {

// For the label ib=true that is `ib`, and for cpu=milan `milan`.
[[nodiscard]] std::vector<std::string> features_of(const api::Node& node);

// What the nodes that meet a --constraint have in common: labels if those tell them from all others, which
// lets the job use nodes that join later, and otherwise only their names.
struct Meeting {
  Labels labels;
  std::string gpu_type;
  std::vector<std::string> nodes;
  bool by_name = false;
};
// Features with &, | and parentheses.
[[nodiscard]] Result<Meeting> nodes_meeting(std::string_view constraint, std::span<const api::Node> nodes);

}  // namespace muster::slurm
