#pragma once

#include <string_view>

namespace muster {

[[nodiscard]] std::string_view version();

}  // namespace muster
