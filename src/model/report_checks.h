#pragma once

#include "model/node.h"

namespace muster {

// Whether the core can bear it. A node may be in anyone's hands, and the server outlives what it stores.
[[nodiscard]] Result<> validate(const NodeReport& report);
[[nodiscard]] Result<> validate(const NodeHealth& health);

}  // namespace muster
