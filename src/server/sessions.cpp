#include "server/sessions.h"

#include <fmt/core.h>

#include <algorithm>

#include "format/config_file.h"
#include "format/units.h"
#include "net/crypto.h"
#include "net/socket_peer.h"
#include "os/random.h"
#include "protocol/endpoint.h"

namespace muster::server {
namespace {

constexpr std::string_view kLabel = "session";

// Each port of a host has its own, so that two clusters there don't sign each other out.
std::string cookie_name(const net::HttpMessage& request) {
  return "muster-" + net::sha256(request.header("Host")).substr(0, 8);
}

}  // namespace

std::string session_token(const net::HttpMessage& request) {
  const std::string_view key = request.header(protocol::kSessionHeader);
  if (key.empty()) return "";
  const std::string prefix = cookie_name(request) + "=";
  for (const std::string_view each : format::split(request.header("Cookie"), ';')) {
    const std::string_view cookie = format::trimmed(each);
    if (!cookie.starts_with(prefix)) continue;
    if (std::optional<std::string> token = net::unseal(key, kLabel, cookie.substr(prefix.size())))
      return *token;
  }
  return "";
}

std::string session_cookie(const net::HttpMessage& request, std::string_view key, std::string token,
                           Duration lifetime) {
  // The page's own origin tells, even behind a proxy that ends TLS.
  const bool is_secure = request.header("Origin").starts_with("https:");
  return fmt::format("{}={}; Path=/v1; Max-Age={}; HttpOnly; SameSite=Strict{}", cookie_name(request),
                     lifetime > 0s ? net::seal(key, kLabel, std::move(token)) : "", lifetime / 1s,
                     is_secure ? "; Secure" : "");
}

Result<api::Ticket> Tickets::issue(Caller caller, const std::string& address, Instant now) {
  constexpr Duration kLifetime = 1h;
  constexpr std::ptrdiff_t kMostOfAUser = 100;
  std::erase_if(tickets_, [&](const auto& entry) { return entry.second.expires <= now; });
  const auto is_theirs = [&](const auto& entry) {
    return entry.second.caller.actor.user.uid == caller.actor.user.uid;
  };
  if (std::ranges::count_if(tickets_, is_theirs) >= kMostOfAUser)
    return fail(ErrorCode::kTooLarge,
                fmt::format("{} has {} links that nobody has opened", caller.actor.user.name, kMostOfAUser),
                "each lapses after an hour");
  const std::string secret = os::random_hex(16);
  tickets_.emplace(net::sha256(secret), Ticket{.caller = std::move(caller), .expires = now + kLifetime});
  const std::string host = format::parse_host_port(address).value_or(format::HostPort{}).host;
  const bool is_plain = net::is_loopback(host) || host == "localhost";
  // In the fragment, which no proxy logs.
  return api::Ticket{
      .url = fmt::format("{}://{}/console/#ticket={}", is_plain ? "http" : "https", address, secret),
      .expires = now + kLifetime};
}

Result<Caller> Tickets::redeem(const std::string& secret, Instant now) {
  const auto ticket = tickets_.extract(net::sha256(secret));
  if (ticket && now < ticket.mapped().expires) return ticket.mapped().caller;
  return fail(ErrorCode::kUnauthenticated, "this link has been used, or has lapsed",
              "`muster console` prints a new one");
}

}  // namespace muster::server
