#pragma once

#include <optional>
#include <string>
#include <string_view>

// The signatures of JSON Web Tokens.
namespace muster::net {

[[nodiscard]] std::string to_base64(std::string_view bytes);
// Nothing unless it is base64. Line ends and padding make no difference.
[[nodiscard]] std::optional<std::string> from_base64(std::string text);
// Nothing unless it is base64url, without padding.
[[nodiscard]] std::optional<std::string> from_base64url(std::string_view text);

// In PEM, from the members of a JSON Web Key. Empty if they are no key, or one that is too weak.
[[nodiscard]] std::string rsa_public_key(std::string_view n, std::string_view e);
[[nodiscard]] std::string ec_public_key(const std::string& curve, std::string_view x, std::string_view y);

// RS256, RS384, RS512, ES256, ES384 and ES512: those for which a verifier holds no secret.
[[nodiscard]] bool is_accepted_algorithm(std::string_view name);
[[nodiscard]] bool is_signed(std::string_view algorithm, const std::string& public_key, std::string_view text,
                             std::string_view signature);

}  // namespace muster::net
