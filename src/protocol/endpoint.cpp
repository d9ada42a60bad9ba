#include "protocol/endpoint.h"

#include <fmt/core.h>

#include "format/config_file.h"
#include "format/units.h"
#include "model/text.h"

namespace muster::protocol {
namespace {

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

Result<net::Endpoint> parse_several(std::string_view addresses, std::string_view token) {
  std::vector<net::Endpoint> all;
  for (const std::string_view address : format::split(addresses, ',')) {
    Result<net::Endpoint> endpoint = parse_endpoint(address, token);
    MUSTER_TRY(endpoint);
    if (!endpoint->unix_path.empty())
      return fail(ErrorCode::kInvalid, "a socket can't be one of several addresses");
    all.push_back(std::move(*endpoint));
  }
  if (all.empty()) return fail(ErrorCode::kInvalid, in_quotes(addresses) + " names no address");
  net::Endpoint first = all.front();
  first.others.assign(all.begin() + 1, all.end());
  return first;
}

}  // namespace

Result<Token> parse_token(std::string_view text) {
  constexpr std::size_t kPinDigits = 64;
  const std::vector<std::string_view> parts = format::split(text, '-');
  if (parts.size() != 3 || parts[2].size() != kPinDigits) {
    return fail(ErrorCode::kUnauthenticated, "the token is not one of muster's",
                "check that it was copied whole");
  }
  return Token{.kind = std::string(parts[0]), .secret = std::string(parts[1]), .pin = std::string(parts[2])};
}

std::string token_text(const Token& token) {
  return fmt::format("{}-{}-{}", token.kind, token.secret, token.pin);
}

Result<net::Endpoint> parse_endpoint(std::string_view address, std::string_view token) {
  address = format::trimmed(address);
  if ((take_prefix(address, "unix:") && !address.empty()) || address.starts_with('/')) {
    return net::Endpoint{.unix_path = std::string(address)};
  }
  if (address.contains(',')) return parse_several(address, token);
  const bool plain = take_prefix(address, "http://");
  take_prefix(address, "https://");
  if (address.ends_with('/')) address.remove_suffix(1);
  const auto where = format::parse_host_port(address);
  MUSTER_TRY(where);
  if (token.empty()) {
    return fail(
        ErrorCode::kUnauthenticated,
        fmt::format("{} is reached over TCP, which needs a token", in_quotes(address)),
        "run `muster login`, or `muster token create` on the server and put what it prints in MUSTER_TOKEN");
  }
  const Result<Token> parsed = parse_token(token);
  MUSTER_TRY(parsed);
  return net::Endpoint{.host = where->host.empty() ? "localhost" : where->host,
                       .port = where->port,
                       .pin = plain ? "" : parsed->pin};
}

Result<net::Endpoint> pinned_endpoint(std::string_view address, const std::string& pin) {
  return parse_endpoint(address, token_text({.kind = "pin", .secret = "only", .pin = pin}));
}

}  // namespace muster::protocol
