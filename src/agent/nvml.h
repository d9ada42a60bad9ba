#pragma once

#include <memory>
#include <string>
#include <vector>

#include "agent/gpu_ledger.h"
#include "model/node.h"

namespace muster::agent {

namespace nvml {
struct Driver;
}

// NVIDIA's GPUs, through the driver's management library, which is loaded only if it is there. Every call may
// block for as long as a failing GPU likes, and any thread may make it.
class Nvml {
 public:
  // Adds the GPUs to the report, and their NVLink domain. A machine without the library has none, and needs
  // no warning.
  [[nodiscard]] static Nvml discover(NodeReport& report);

  // Only one thread at a time may look at a card. Requires: it could be opened.
  [[nodiscard]] GpuSample look_at(int card) const;
  // Each once, with what it has on all cards.
  [[nodiscard]] std::vector<GpuProcess> processes() const;

  // Where the driver's libraries are. Empty without a driver.
  [[nodiscard]] std::string folder() const;
  // The id of the GPU instance that has that UUID.
  [[nodiscard]] Result<int> instance_id(const std::string& card, const std::string& uuid) const;

  // Only these change a GPU. Each names the card by its UUID.
  [[nodiscard]] bool is_in_mig_mode(const std::string& card) const;
  [[nodiscard]] Result<> set_mig_mode(const std::string& card, bool on) const;
  // With a compute instance that fills it. Returns the UUID for CUDA. After kConflict, nothing was made.
  [[nodiscard]] Result<std::string> make_instance(const std::string& card, const MigInstance& instance) const;
  // It need not exist.
  [[nodiscard]] Result<> remove_instance(const std::string& card, int start) const;

 private:
  std::shared_ptr<const nvml::Driver> driver_;
};

}  // namespace muster::agent
