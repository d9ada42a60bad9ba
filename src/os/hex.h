#pragma once

#include <string>
#include <string_view>

namespace muster::os {

[[nodiscard]] std::string to_hex(std::string_view bytes);
// Up to the first pair that is not one of digits.
[[nodiscard]] std::string from_hex(std::string_view digits);

}  // namespace muster::os
