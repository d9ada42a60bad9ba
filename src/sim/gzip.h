#pragma once

#include <string>
#include <string_view>

#include "model/error.h"

namespace muster::sim {

[[nodiscard]] inline bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1F\x8B"); }
[[nodiscard]] Result<std::string> gunzip(std::string_view bytes, std::size_t most);

}  // namespace muster::sim
