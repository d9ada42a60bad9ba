#pragma once

#include "model/container.h"
#include "slurm/options.h"

namespace muster::slurm {

// From the options of Pyxis. Without an image if they name none.
[[nodiscard]] Result<Container> container_in(const Given& given);

}  // namespace muster::slurm
