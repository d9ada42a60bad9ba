#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/error.h"

struct x509_st;

namespace muster::net {

// In hexadecimal.
[[nodiscard]] std::string sha256(std::string_view bytes);
[[nodiscard]] std::string hmac_sha256(std::string_view key, std::string_view bytes);

// Takes the same time wherever they differ.
[[nodiscard]] bool same_secret(std::string_view a, std::string_view b);

// AES-256-GCM under the SHA-256 of `key`, in hexadecimal. It opens only under the same label.
[[nodiscard]] std::string seal(std::string_view key, std::string_view label, std::string text);
[[nodiscard]] std::optional<std::string> unseal(std::string_view key, std::string_view label,
                                                std::string_view sealed);

struct Certificate {
  std::string pem;
  std::string key_pem;
};

// Self-signed. Trust comes from the pin that tokens carry, not from a name or a date.
[[nodiscard]] Result<Certificate> make_certificate();

// The SHA-256 of the certificate's public key, so a renewed certificate keeps it. Empty if there is none.
[[nodiscard]] std::string pin_of(const x509_st* certificate);
[[nodiscard]] std::string pin_of(const Certificate& certificate);

}  // namespace muster::net
