#pragma once

#include "model/error.h"
#include "net/http_message.h"

namespace muster::protocol {

// The error that an answer other than success carries, or else one that says what came instead.
[[nodiscard]] Error refusal_in(const net::HttpMessage& answer);

}  // namespace muster::protocol
