#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/config.h"

namespace muster {

// What a configuration says that these nodes can't bear out. None of it is an error, since nodes come and go.
[[nodiscard]] std::vector<std::string> doubts_about(const Config& config,
                                                    const std::map<std::string, const Hardware*>& nodes);
// Against the nodes that it declares itself; nothing if it leaves their hardware to be found.
[[nodiscard]] std::vector<std::string> doubts_about(const Config& config);

}  // namespace muster
