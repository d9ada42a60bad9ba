#include "protocol/retry_key.h"

#include <fmt/core.h>

#include "os/clock.h"
#include "os/random.h"

namespace muster::protocol {

std::string new_retry_key() {
  return fmt::format("~{:012x}{}", os::now().time_since_epoch().count(), os::random_hex(10));
}

}  // namespace muster::protocol
