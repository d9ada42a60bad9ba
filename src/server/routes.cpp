#include "server/routes.h"

#include <fmt/core.h>

#include "format/units.h"
#include "model/text.h"
#include "os/clock.h"
#include "protocol/endpoint.h"
#include "server/access.h"
#include "server/console.h"
#include "server/federating.h"

namespace muster::server {
namespace {

// What stands for the pattern's placeholder, if the path matches.
std::optional<std::string> match(std::string_view pattern, std::string_view path) {
  const std::size_t open = pattern.find('{');
  if (open == std::string_view::npos) return pattern == path ? std::optional<std::string>("") : std::nullopt;
  const std::string_view after = pattern.substr(pattern.find('}') + 1);
  if (path.size() <= open + after.size() || !path.starts_with(pattern.substr(0, open)) ||
      !path.ends_with(after)) {
    return std::nullopt;
  }
  const std::string_view subject = path.substr(open, path.size() - open - after.size());
  return subject.contains('/') ? std::nullopt : std::optional(net::url_decode(subject));
}

Result<const Route*> route_of(Call& call) {
  const net::HttpMessage& request = call.exchange->request();
  const std::string_view path = std::string_view(request.target).substr(0, request.target.find('?'));
  std::vector<std::string> other_methods;
  for (const Route& route : routes()) {
    std::optional<std::string> subject = match(route.path, path);
    if (!subject) continue;
    // Some probes ask so.
    const bool takes_head = route.access == Access::kAnyone && route.method == "GET";
    if (route.method != request.method && !(takes_head && request.method == "HEAD")) {
      other_methods.emplace_back(route.method);
      continue;
    }
    call.action = route.name;
    call.has_private_input = route.has_private_input;
    call.subject = std::move(*subject);
    call.status = route.status;
    return &route;
  }
  return fail(
      ErrorCode::kNotFound, "there is no route " + in_quotes(fmt::format("{} {}", request.method, path)),
      other_methods.empty() ? "/openapi.json lists them" : "that path takes " + listed(other_methods));
}

// Refuses the call if it is beyond its source's rate.
bool is_within_rate(Services& services, const Call& call, const std::string& source, int cost) {
  const int rate = services.security().request_rate;
  if (services.rates.allows(source, cost, rate, os::now())) return true;
  call.refuse(
      {.code = ErrorCode::kUnavailable,
       .message = fmt::format("{} is beyond the limit of {} a second", source, counted(rate, "request")),
       .hint = "slow down, or use an array for many jobs"},
      kTooManyRequests);
  return false;
}

Result<> serve_known(Services& services, Call& call, const Result<const Route*>& found) {
  const User& user = call.caller.actor.user;
  const bool has_rate = call.caller.has_user() && !owns_the_server(user.uid);
  if (has_rate && !is_within_rate(services, call, user.name, 1)) return {};
  MUSTER_TRY(found);
  const Route& route = **found;
  if (call.caller.has_user() && !cluster_named_in(services, call).empty()) {
    MUSTER_TRY(check_may_reach_peers(services, call, route.least));
    return serve_for_peer(services, call, route);
  }
  MUSTER_TRY(authorize(services, call, route));
  if (route.method != "GET") MUSTER_TRY(services.engine.writable());
  return route.handle(services, call);
}

void go_on_as(Services& services, Call call, const Result<const Route*>& route,
              const Result<Caller>& caller) {
  if (caller) call.caller = *caller;
  const Result<> served = caller ? serve_known(services, call, route) : std::unexpected(caller.error());
  if (!served) call.refuse(served.error());
}

Result<Caller> identify_agent(Services& services, const Call& call, std::string_view token) {
  const NodeClaim claim = NodeClaim::in(call.exchange->request().header(protocol::kNodeHeader));
  if (services.identity.is_proved(claim)) return Caller{.proof = Caller::Proof::kNodeSecret};
  if (claim.name.empty() || !token.empty() || call.origin.user)
    return services.identity.identify(call.origin, token);
  return fail(
      ErrorCode::kUnauthenticated,
      fmt::format(
          "this agent is not known as node {}: it was revoked or removed, or joined under another name",
          in_quotes(claim.name)),
      "it needs a join token, which `muster node join-command` on the server prints");
}

}  // namespace

std::span<const Route> routes() {
  static const std::vector<Route> kRoutes = [] {
    std::vector<Route> all;
    for (const auto& part :
         {submit_routes(), job_routes(), step_routes(), bulk_routes(), sharing_routes(), node_routes(),
          site_routes(), token_routes(), secret_routes(), watch_routes(), planning_routes(), usage_routes(),
          view_routes(), session_routes(), service_routes(), pipeline_routes(), schedule_routes(),
          relay_routes(), reach_routes()}) {
      all.insert(all.end(), part.begin(), part.end());
    }
    return all;
  }();
  return kRoutes;
}

std::string_view bearer_token(const net::HttpMessage& request) {
  constexpr std::string_view kScheme = "bearer ";
  const std::string_view header = request.header("Authorization");
  const bool is_bearer = format::lower_case(header.substr(0, kScheme.size())) == kScheme;
  return is_bearer ? format::trimmed(header.substr(kScheme.size())) : header;
}

void Services::commit(const Call& call, AuditRecord record, std::move_only_function<void()> then) const {
  auditor.write(std::move(record));
  engine.when_durable([call, then = std::move(then)](const Result<>& durable) mutable {
    durable ? then() : call.refuse(durable.error());
  });
}

void dispatch(Services& services, const net::ExchangePtr& exchange, const Origin& origin) {
  constexpr int kCostOfASignature = 10;
  if (origin.is_private && serve_console(*exchange)) return;
  Call call{.exchange = exchange, .origin = origin, .auditor = &services.auditor, .has_private_input = true};
  const Result<const Route*> route = route_of(call);
  ++services.tallies.requests[call.action];
  const Access access = route ? (*route)->access : Access::kUsers;
  const std::string_view bearer = bearer_token(exchange->request());
  const std::string token = bearer.empty() ? session_token(exchange->request()) : std::string(bearer);
  if (!origin.is_private) {
    call.refuse({.code = ErrorCode::kUnauthenticated,
                 .message = "plain HTTP is served only on the server's own machine",
                 .hint = "use https://"});
  } else if (access == Access::kAnyone) {
    go_on_as(services, call, route, Caller{});
  } else if (access == Access::kAgents) {
    go_on_as(services, call, route, identify_agent(services, call, token));
  } else if (!protocol::looks_like_jwt(token)) {
    Result<Caller> caller = services.identity.identify(origin, token);
    if (caller && !caller->terms.peer.empty())
      caller = services.identity.act_for(std::move(*caller),
                                         std::string(exchange->request().header(protocol::kForUserHeader)));
    go_on_as(services, call, route, caller);
  } else if (is_within_rate(services, call, "the use of identity tokens from " + origin.text(),
                            kCostOfASignature)) {
    services.single_sign_on.verify(token, [&services, call, route](const Result<protocol::SignedIn>& person) {
      go_on_as(services, call, route,
               person ? services.identity.identify(*person, *services.security().sso)
                      : std::unexpected(person.error()));
    });
  }
}

}  // namespace muster::server
