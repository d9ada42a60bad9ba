#pragma once

#include <string>
#include <string_view>

namespace muster::format {

// The name by which jobs ask for a card: "NVIDIA H100 80GB HBM3" is h100, and "NVIDIA GeForce RTX 4090"
// rtx4090.
[[nodiscard]] std::string gpu_model(std::string_view product);

}  // namespace muster::format
