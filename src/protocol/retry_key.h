#pragma once

#include <string>

namespace muster::protocol {

// For an Idempotency-Key. It begins with the time, so that the server's index of them grows at its end, and a
// commit writes one page of that instead of one for each job. A `~` before that sorts it after random keys.
[[nodiscard]] std::string new_retry_key();

}  // namespace muster::protocol
