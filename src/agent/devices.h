#pragma once

#include <string>
#include <vector>

#include "agent/folders.h"
#include "agent/partitions.h"
#include "agent/pinning.h"
#include "protocol/messages.h"

namespace muster::agent {

// This machine's CPUs and GPUs: what there is, and what makes a task's part of them ready for it.
class Devices {
 public:
  // Fills in the report's hardware as it is declared, and adds labels and warnings.
  [[nodiscard]] static Devices survey(const Folders& folders, const NodeDeclaration& declared,
                                      NodeReport& report);

  // Completes the launch with its CPUs, its MIG instance, the limit of its share and the devices that it may
  // not open. An error is the node's fault. Like `clear_up`, it waits a while for the driver where MIG is
  // concerned.
  [[nodiscard]] Result<> prepare(protocol::Launch& launch, const std::set<int>& cpus_taken);
  // Undoes what was made for the tasks that are over.
  void clear_up(const std::function<bool(const TaskId&)>& is_running);

  [[nodiscard]] const Nvml& nvml() const { return nvml_; }

 private:
  Devices(Nvml nvml, Partitions partitions) : nvml_(std::move(nvml)), partitions_(std::move(partitions)) {}
  [[nodiscard]] Result<> prepare_card(protocol::Launch& launch, const GpuCard& card);
  [[nodiscard]] Result<> fence_in(protocol::Launch& launch);

  Nvml nvml_;
  Partitions partitions_;
  std::vector<Cpu> cpus_;
  std::vector<GpuCard> cards_;
  bool can_fence_ = false;
  Patience patience_;
  std::string mps_;
  std::string trouble_;  // Why the last clearing up failed, if it did.
};

}  // namespace muster::agent
