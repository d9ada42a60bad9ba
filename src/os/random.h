#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace muster::os {

// That many bytes from the kernel's secure generator, in hexadecimal.
[[nodiscard]] std::string random_hex(std::size_t bytes);

[[nodiscard]] std::string to_hex(std::string_view bytes);

}  // namespace muster::os
