#include "os/random.h"

#include <unistd.h>

#include "model/error.h"
#include "os/hex.h"

namespace muster::os {

std::string random_hex(std::size_t bytes) {
  std::string raw(bytes, '\0');
  invariant(::getentropy(raw.data(), raw.size()) == 0, "the kernel gives random bytes");
  return to_hex(raw);
}

std::uint64_t random_below(std::uint64_t bound) {
  std::uint64_t bits = 0;
  invariant(::getentropy(&bits, sizeof bits) == 0, "the kernel gives random bytes");
  return bits % bound;
}

}  // namespace muster::os

// libstdc++ refers to this, which glibc has only since 2.36. With our own, the binary runs on 2.34.
extern "C" std::uint32_t arc4random() noexcept {
  return static_cast<std::uint32_t>(muster::os::random_below(std::uint64_t{1} << 32));
}
