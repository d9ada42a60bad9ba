#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "model/node.h"

namespace muster::agent {

// NVIDIA's GPUs, through the driver's management library, which is loaded only if it is there.
// It only reads: no setting of a GPU is changed.
class Nvml {
 public:
  // Adds the GPUs to `hardware`. A machine without the library has none, and needs no warning.
  [[nodiscard]] static Nvml discover(Hardware& hardware, std::vector<std::string>& warnings);

  // May block for as long as a failing GPU likes. Any thread may call it.
  [[nodiscard]] std::vector<GpuReading> read() const;

 private:
  struct Driver;
  std::shared_ptr<const Driver> driver_;
};

// The name by which jobs ask for a card: "NVIDIA H100 80GB HBM3" is h100, and "NVIDIA GeForce RTX 4090"
// rtx4090.
[[nodiscard]] std::string gpu_model(std::string_view product);

}  // namespace muster::agent
