#include "protocol/openid.h"

#include <fmt/core.h>

#include <algorithm>

#include "format/units.h"
#include "format/urls.h"
#include "model/text.h"
#include "net/jws.h"

namespace muster::protocol {
namespace {

using format::Value;

constexpr std::size_t kLongestJwt = std::size_t{64} << 10;
constexpr std::size_t kMostKeys = 32;
constexpr Duration kClockSlack = 30s;

std::unexpected<Error> refusal(std::string_view why) {
  return fail(ErrorCode::kUnauthenticated, fmt::format("the identity token {}", why),
              "sign in again with `muster login`");
}

Result<Value> part_of(std::string_view text) {
  Result<Value> part = format::parse_json(net::from_base64url(text).value_or(""));
  if (part && part->kind == Value::Kind::kMap) return part;
  return refusal("is malformed");
}

// By its whole name, or else by a path with dots, as Keycloak's realm_access.roles.
const Value* claim_named(const Value& claims, std::string_view name) {
  if (const Value* whole = claims.find(name)) return whole;
  const Value* outer = name.contains('.') ? claims.find(name.substr(0, name.find('.'))) : nullptr;
  return outer == nullptr ? nullptr : claim_named(*outer, name.substr(name.find('.') + 1));
}

// One text, or a list of them.
std::vector<std::string> texts_of(const Value* claim) {
  std::vector<std::string> texts;
  if (claim == nullptr || claim->kind == Value::Kind::kMap) return texts;
  if (claim->kind == Value::Kind::kScalar) texts.push_back(claim->text);
  for (const Value& item : claim->items) texts.push_back(item.text);
  return texts;
}

Result<> check_period(const Value& claims, Instant now) {
  const Result<Instant> expires = format::parse_instant(text_in(claims, "exp"));
  if (!expires) return refusal("has no expiry");
  if (now > *expires + kClockSlack) return refusal(fmt::format("expired {} ago", rounded(now - *expires)));
  if (claims.find("nbf") == nullptr) return {};
  const Result<Instant> begins = format::parse_instant(text_in(claims, "nbf"));
  if (!begins || now < *begins - kClockSlack) return refusal("is not valid yet");
  return {};
}

}  // namespace

std::string text_in(const Value& map, std::string_view key) {
  const Value* member = map.find(key);
  return member == nullptr ? "" : member->text;
}

std::string discovery_url(std::string_view issuer) {
  return fmt::format("{}{}.well-known/openid-configuration", issuer, issuer.ends_with('/') ? "" : "/");
}

Result<Provider> parse_discovery(std::string_view json, const std::string& issuer) {
  const Result<Value> document = format::parse_json(json);
  MUSTER_TRY(document);
  if (const std::string named = text_in(*document, "issuer"); named != issuer) {
    return fail(ErrorCode::kInvalid,
                fmt::format("it calls itself {}, not {}", in_quotes(named), in_quotes(issuer)),
                "`sso.issuer` must be the same, letter for letter");
  }
  Provider provider{.keys_url = text_in(*document, "jwks_uri"),
                    .token_url = text_in(*document, "token_endpoint"),
                    .device_url = text_in(*document, "device_authorization_endpoint"),
                    .browser_url = text_in(*document, "authorization_endpoint")};
  MUSTER_TRY(format::check_private_url(provider.keys_url));
  for (const std::string& url : {provider.token_url, provider.device_url}) {
    if (!url.empty()) MUSTER_TRY(format::check_private_url(url));
  }
  if (!format::check_private_url(provider.browser_url)) provider.browser_url.clear();
  return provider;
}

Result<std::vector<SigningKey>> parse_signing_keys(std::string_view json) {
  const Result<Value> document = format::parse_json(json);
  MUSTER_TRY(document);
  const Value* listed = document->find("keys");
  if (listed == nullptr) return fail(ErrorCode::kInvalid, "its list of keys has no member `keys`");
  std::vector<SigningKey> keys;
  for (const Value& key : listed->items) {
    const auto member = [&](std::string_view name) { return text_in(key, name); };
    if (keys.size() == kMostKeys || (!member("use").empty() && member("use") != "sig")) continue;
    std::string pem;
    if (member("kty") == "RSA") pem = net::rsa_public_key(member("n"), member("e"));
    if (member("kty") == "EC") pem = net::ec_public_key(member("crv"), member("x"), member("y"));
    if (!pem.empty())
      keys.push_back({.id = member("kid"), .algorithm = member("alg"), .pem = std::move(pem)});
  }
  return keys;
}

Result<Jwt> parse_jwt(std::string_view token) {
  if (token.size() > kLongestJwt) return refusal(fmt::format("has more than {} bytes", kLongestJwt));
  if (std::ranges::count(token, '.') != 2) return refusal("is malformed");
  const std::string_view signed_text = token.substr(0, token.rfind('.'));
  const Result<Value> header = part_of(signed_text.substr(0, token.find('.')));
  MUSTER_TRY(header);
  Result<Value> claims = part_of(signed_text.substr(token.find('.') + 1));
  MUSTER_TRY(claims);
  Jwt jwt{.algorithm = text_in(*header, "alg"),
          .key_id = text_in(*header, "kid"),
          .claims = std::move(*claims),
          .signed_text = std::string(signed_text),
          .signature = std::string(token.substr(signed_text.size() + 1))};
  if (jwt.signature.empty()) return refusal("is not signed");
  if (!net::is_accepted_algorithm(jwt.algorithm))
    return refusal(fmt::format("is signed with {}, and not with RSA or ECDSA", in_quotes(jwt.algorithm)));
  if (header->find("crit") != nullptr) return refusal("needs an extension that muster does not know");
  return jwt;
}

bool is_signed_by_any(const Jwt& jwt, const std::vector<SigningKey>& keys) {
  return std::ranges::any_of(keys, [&](const SigningKey& key) {
    return (jwt.key_id.empty() || jwt.key_id == key.id) &&
           (key.algorithm.empty() || key.algorithm == jwt.algorithm) &&
           net::is_signed(jwt.algorithm, key.pem, jwt.signed_text, jwt.signature);
  });
}

Result<SignedIn> check_claims(const Jwt& jwt, const Sso& sso, Instant now) {
  const Value& claims = jwt.claims;
  if (text_in(claims, "iss") != sso.issuer)
    return refusal("is from another issuer, " + in_quotes(text_in(claims, "iss")));
  const std::vector<std::string> audiences = texts_of(claims.find("aud"));
  const std::string& ours = sso.audience.empty() ? sso.client_id : sso.audience;
  if (std::ranges::count(audiences, ours) + std::ranges::count(audiences, sso.client_id) == 0)
    return refusal("is for another audience than " + in_quotes(ours));
  MUSTER_TRY(check_period(claims, now));

  const Value* name = claim_named(claims, sso.user_claim);
  if (name == nullptr || name->text.empty() || name->text.size() > limits::kNameBytes) {
    return fail(ErrorCode::kUnauthenticated, "the identity token has no claim " + in_quotes(sso.user_claim),
                "an administrator can choose another with `sso.user_claim`, or ask for it with `sso.scopes`");
  }
  if (sso.user_claim == "email" && text_in(claims, "email_verified") != "true")
    return refusal("has an address that the provider has not verified");
  return SignedIn{.name = name->text,
                  .groups = texts_of(claim_named(claims, sso.groups_claim)),
                  .expires = format::parse_instant(text_in(claims, "exp")).value() + kClockSlack};
}

}  // namespace muster::protocol
