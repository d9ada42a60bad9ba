#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace muster::os {

// That many bytes from the kernel's secure generator, in hexadecimal.
[[nodiscard]] std::string random_hex(std::size_t bytes);

// From 0 up to, but not including, the bound. For spreading things out, not for secrets.
[[nodiscard]] std::uint64_t random_below(std::uint64_t bound);

}  // namespace muster::os
