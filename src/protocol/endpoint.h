#pragma once

#include <string>
#include <string_view>

#include "model/error.h"
#include "net/stream.h"

namespace muster::protocol {

// What a connection to a job's port is upgraded to: its bytes, as they are.
inline constexpr std::string_view kPortUpgrade = "muster-port/1";

// A token is KIND-SECRET-PIN. The pin lets its holder tell the right server from an impostor, so that an
// address and a token are all that anyone needs.
struct Token {
  std::string kind;  // "join", "user" or "job"; or "pin", which proves nothing.
  std::string secret;
  std::string pin;
};

[[nodiscard]] Result<Token> parse_token(std::string_view text);
[[nodiscard]] std::string token_text(const Token& token);

// What an agent shows in this header once it has joined, and offers there as it joins: NAME SECRET.
inline constexpr std::string_view kNodeHeader = "Muster-Node";

// A request with the first is passed on to that peer, which it reaches with the user's name in the second.
inline constexpr const char* kClusterHeader = "Muster-Cluster";
inline constexpr const char* kForUserHeader = "Muster-For";

// unix:PATH; HOST[:PORT] or https://HOST[:PORT], over TLS; http://HOST[:PORT], on loopback only.
// Several over TCP are separated by commas.
[[nodiscard]] Result<net::Endpoint> parse_endpoint(std::string_view address, std::string_view token);
[[nodiscard]] Result<net::Endpoint> pinned_endpoint(std::string_view address, const std::string& pin);

// The name of the socket in a server's or an agent's state folder.
inline constexpr std::string_view kSocketName = "/muster.sock";

// In the answer to a probe: the server's clock, in milliseconds since 1970.
inline constexpr const char* kTimeHeader = "Muster-Time";

// A browser's session is a cookie, and in this header the key that opens it.
inline constexpr const char* kSessionHeader = "Muster-Session";

}  // namespace muster::protocol
