#pragma once

#include <map>
#include <string>

#include "model/shared.h"

namespace muster {

using Environment = std::map<std::string, std::string>;

// A job's variables are most of its size, and mostly those of its owner's last job.
using SharedEnvironment = Shared<Environment>;

}  // namespace muster
