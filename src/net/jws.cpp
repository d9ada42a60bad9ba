// The only file that includes cpp-jwt.
#define OPENSSL_SUPPRESS_DEPRECATED  // It still uses EC_KEY.
#include "net/jws.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "net/openssl_owned.h"
// After that, so that it calls OpenSSL in the same way.
#include <jwt/jwt.hpp>

namespace muster::net {
namespace {

constexpr int kWeakestRsaBits = 2048;
constexpr int kStrongestRsaBits = 8192;  // A larger one would take long to check.

Owned<BIGNUM> number_in(std::string_view text) {
  const std::string bytes = from_base64url(text).value_or("");
  return Owned<BIGNUM>(BN_bin2bn(unsigned_data(bytes), static_cast<int>(bytes.size()), nullptr));
}

std::string pem_of(const char* kind, OSSL_PARAM_BLD* members) {
  const Owned<OSSL_PARAM> parameters(OSSL_PARAM_BLD_to_param(members));
  const Owned<EVP_PKEY_CTX> maker(EVP_PKEY_CTX_new_from_name(nullptr, kind, nullptr));
  EVP_PKEY* made = nullptr;
  if (!parameters || !maker || EVP_PKEY_fromdata_init(maker.get()) != 1 ||
      EVP_PKEY_fromdata(maker.get(), &made, EVP_PKEY_PUBLIC_KEY, parameters.get()) != 1)
    return "";
  const Owned<EVP_PKEY> key(made);
  const Owned<BIO> pem(BIO_new(BIO_s_mem()));
  return pem && PEM_write_bio_PUBKEY(pem.get(), key.get()) == 1 ? contents(pem.get()) : "";
}

}  // namespace

std::optional<std::string> from_base64url(std::string_view text) {
  const auto is_digit = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_';
  };
  if (text.empty() || text.size() % 4 == 1 || !std::ranges::all_of(text, is_digit)) return std::nullopt;
  return jwt::base64_uri_decode(text.data(), text.size());
}

std::string to_base64(std::string_view bytes) { return jwt::base64_encode(bytes.data(), bytes.size()); }

std::optional<std::string> from_base64(std::string text) {
  std::erase_if(text, [](unsigned char letter) { return letter == '=' || std::isspace(letter) != 0; });
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return from_base64url(text);
}

std::string rsa_public_key(std::string_view n, std::string_view e) {
  const Owned<BIGNUM> modulus = number_in(n);
  const Owned<BIGNUM> exponent = number_in(e);
  const Owned<OSSL_PARAM_BLD> members(OSSL_PARAM_BLD_new());
  if (!modulus || !exponent || !members || BN_num_bits(modulus.get()) < kWeakestRsaBits ||
      BN_num_bits(modulus.get()) > kStrongestRsaBits ||
      OSSL_PARAM_BLD_push_BN(members.get(), "n", modulus.get()) != 1 ||
      OSSL_PARAM_BLD_push_BN(members.get(), "e", exponent.get()) != 1)
    return "";
  return pem_of("RSA", members.get());
}

std::string ec_public_key(const std::string& curve, std::string_view x, std::string_view y) {
  constexpr char kUncompressed = 4;
  const std::string point = kUncompressed + from_base64url(x).value_or("") + from_base64url(y).value_or("");
  const Owned<OSSL_PARAM_BLD> members(OSSL_PARAM_BLD_new());
  if ((curve != "P-256" && curve != "P-384" && curve != "P-521") || !members ||
      OSSL_PARAM_BLD_push_utf8_string(members.get(), "group", curve.c_str(), 0) != 1 ||
      OSSL_PARAM_BLD_push_octet_string(members.get(), "pub", point.data(), point.size()) != 1)
    return "";
  return pem_of("EC", members.get());
}

bool is_accepted_algorithm(std::string_view name) {
  constexpr std::array<std::string_view, 6> kAccepted{"RS256", "RS384", "RS512", "ES256", "ES384", "ES512"};
  return std::ranges::count(kAccepted, name) > 0;
}

bool is_signed(std::string_view algorithm, const std::string& public_key, std::string_view text,
               std::string_view signature) {
  if (!is_accepted_algorithm(algorithm) || !from_base64url(signature)) return false;
  const std::string name(algorithm);  // The library reads up to a NUL.
  const auto [is_right, error] =
      jwt::jwt_signature(public_key)
          .verify(jwt::jwt_header(jwt::str_to_alg(name)), {text.data(), text.size()},
                  {signature.data(), signature.size()});
  ERR_clear_error();  // Or this thread's next TLS call would take the failure for its own.
  return is_right && !error;
}

}  // namespace muster::net
