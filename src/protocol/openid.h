#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "format/value.h"
#include "model/security.h"

// OpenID Connect's documents, and what must hold of them.
namespace muster::protocol {

struct Provider {
  std::string keys_url;
  std::string token_url;
  std::string device_url;   // Empty if it has no device flow.
  std::string browser_url;  // Likewise for the authorization code flow.
};

struct SigningKey {
  std::string id;
  std::string algorithm;  // If it is only for one.
  std::string pem;
};

// Split and decoded, and not yet to be believed.
struct Jwt {
  std::string algorithm;
  std::string key_id;
  format::Value claims;
  std::string signed_text;
  std::string signature;
};

// Whom the provider vouches for.
struct SignedIn {
  std::string name;
  std::vector<std::string> groups;
  Instant expires;
};

[[nodiscard]] std::string discovery_url(std::string_view issuer);
[[nodiscard]] Result<Provider> parse_discovery(std::string_view json, const std::string& issuer);
// Those that can sign with an algorithm that we accept.
[[nodiscard]] Result<std::vector<SigningKey>> parse_signing_keys(std::string_view json);

[[nodiscard]] inline bool looks_like_jwt(std::string_view token) { return token.starts_with("ey"); }
// Refuses one that is unsigned, or signed with a shared secret.
[[nodiscard]] Result<Jwt> parse_jwt(std::string_view token);
[[nodiscard]] bool is_signed_by_any(const Jwt& jwt, const std::vector<SigningKey>& keys);
// Requires: it is signed by the provider.
[[nodiscard]] Result<SignedIn> check_claims(const Jwt& jwt, const Sso& sso, Instant now);

// Empty unless the map has such a scalar.
[[nodiscard]] std::string text_in(const format::Value& map, std::string_view key);

}  // namespace muster::protocol
