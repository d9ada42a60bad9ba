#include "slurm/node_words.h"

#include <fmt/core.h>

#include "model/text.h"
#include "slurm/features.h"
#include "slurm/job_words.h"

namespace muster::slurm {

namespace {

// `gpu` is the model that an import gives to cards for which Slurm had none.
std::string gpu_gres_name(const api::Node& node) {
  return node.gpu_type == "gpu" ? "gpu" : "gpu:" + node.gpu_type;
}

}  // namespace

NodeStateName state_of(const api::Node& node) {
  switch (node.state) {
    case api::NodeState::kDown: return {"down", "down", "DOWN"};
    case api::NodeState::kRecovering: return {"completing", "comp", "IDLE+COMPLETING"};
    case api::NodeState::kDraining: return {"draining", "drng", "MIXED+DRAIN"};
    case api::NodeState::kDrained: return {"drained", "drain", "IDLE+DRAIN"};
    case api::NodeState::kIdle: return {"idle", "idle", "IDLE"};
    case api::NodeState::kOff: return {"idle~", "idle~", "IDLE+POWERED_DOWN"};
    case api::NodeState::kStarting: return {"idle#", "idle#", "IDLE+POWERING_UP"};
    case api::NodeState::kStopping: return {"idle%", "idle%", "IDLE+POWERING_DOWN"};
    case api::NodeState::kBusy: break;
  }
  return node.cpus_allocated < node.cpus ? NodeStateName{"mixed", "mix", "MIXED"}
                                         : NodeStateName{"allocated", "alloc", "ALLOCATED"};
}

bool takes_jobs(const api::Node& node) {
  return node.state == api::NodeState::kIdle || node.state == api::NodeState::kBusy;
}

std::string_view reason_of(const api::Node& node) {
  if (node.drain) return node.drain->reason.empty() ? std::string_view("drained") : node.drain->reason;
  return node.state == api::NodeState::kDown ? "Not responding" : "";
}

std::string gres_of(const api::Node& node) {
  std::vector<std::string> all;
  if (node.gpus > Gpus{0}) all.push_back(fmt::format("{}:{}", gpu_gres_name(node), node.gpus.count));
  for (const auto& [name, amount] : node.resources)
    all.push_back(fmt::format("{}:{}", name, to_text(amount)));
  return or_null(joined(all, ","));
}

std::string used_gres_of(const api::Node& node) {
  return node.gpus == Gpus{0}
             ? "gpu:0"
             : fmt::format("{}:{}(IDX:N/A)", gpu_gres_name(node), to_text(node.gpus_allocated));
}

std::string features_text(const api::Node& node) { return or_null(joined(features_of(node), ",")); }

}  // namespace muster::slurm
