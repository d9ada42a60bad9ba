#pragma once

#include "format/api_cluster.h"

// A node in Slurm's words.
namespace muster::slurm {

struct NodeStateName {
  std::string_view name;
  std::string_view code;
  std::string_view flags;  // As scontrol has it.
};
[[nodiscard]] NodeStateName state_of(const api::Node& node);
[[nodiscard]] bool takes_jobs(const api::Node& node);
// Why it takes none, or nothing.
[[nodiscard]] std::string_view reason_of(const api::Node& node);

// gpu:h100:4, and its other resources.
[[nodiscard]] std::string gres_of(const api::Node& node);
[[nodiscard]] std::string used_gres_of(const api::Node& node);
[[nodiscard]] std::string features_text(const api::Node& node);

}  // namespace muster::slurm
