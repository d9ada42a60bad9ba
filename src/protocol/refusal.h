#pragma once

#include "model/error.h"
#include "net/http_message.h"

namespace muster::protocol {

// The hint of a server that is full begins so. After other trouble, a client can't tell.
inline constexpr std::string_view kNothingSubmitted = "nothing was submitted";

// The error that an answer other than success carries, or else one that says what came instead.
[[nodiscard]] Error refusal_in(const net::HttpMessage& answer);

}  // namespace muster::protocol
