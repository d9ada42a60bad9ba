#include "server/routes.h"

#include <fmt/core.h>

#include "format/units.h"
#include "model/text.h"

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

std::string_view bearer_token(const net::HttpMessage& request) {
  constexpr std::string_view kScheme = "bearer ";
  const std::string_view header = request.header("Authorization");
  const bool is_bearer = format::lower_case(header.substr(0, kScheme.size())) == kScheme;
  return is_bearer ? format::trimmed(header.substr(kScheme.size())) : header;
}

Result<> check_access(Access access, const Caller& caller, const Origin& origin) {
  if (access == Access::kAgents) {
    if (origin.node.empty() && (caller.is_agent || (origin.user && caller.actor.admin))) return {};
    return fail(ErrorCode::kForbidden, "a node needs the join token",
                "`muster node join-command` on the server prints it");
  }
  if (caller.is_agent) {
    return fail(ErrorCode::kForbidden, "the join token is only for agents",
                "`muster token create` on the server makes one for a user");
  }
  if (caller.job && access != Access::kUsersAndJobs) {
    return fail(ErrorCode::kForbidden, "a job's token is good only for that job and for submitting");
  }
  if (access == Access::kAdmins && !caller.actor.admin) {
    return fail(
        ErrorCode::kForbidden,
        fmt::format("only an administrator may do this, and {} is not one here", caller.actor.user.name),
        "run it as root on the server, or as a user listed under `admins` in the configuration");
  }
  return {};
}

Result<> serve(Services& services, Call& call, const Origin& origin) {
  const net::HttpMessage& request = call.exchange->request();
  const Result<Caller> caller = services.identity.identify(origin, bearer_token(request));
  MUSTER_TRY(caller);
  call.caller = *caller;

  const std::string_view path = std::string_view(request.target).substr(0, request.target.find('?'));
  std::vector<std::string> other_methods;
  for (const Route& route : routes()) {
    std::optional<std::string> subject = match(route.path, path);
    if (!subject) continue;
    if (route.method != request.method) {
      other_methods.emplace_back(route.method);
      continue;
    }
    MUSTER_TRY(check_access(route.access, call.caller, origin));
    if (route.method != "GET") MUSTER_TRY(services.engine.writable());
    call.subject = std::move(*subject);
    call.status = route.status;
    return route.handle(services, call);
  }
  return fail(
      ErrorCode::kNotFound, "there is no route " + in_quotes(fmt::format("{} {}", request.method, path)),
      other_methods.empty() ? "/openapi.json lists them" : "that path takes " + listed(other_methods));
}

}  // namespace

std::span<const Route> routes() {
  static const std::vector<Route> kRoutes = [] {
    std::vector<Route> all;
    for (const auto& part :
         {job_routes(), step_routes(), bulk_routes(), sharing_routes(), node_routes(), site_routes()}) {
      all.insert(all.end(), part.begin(), part.end());
    }
    return all;
  }();
  return kRoutes;
}

void dispatch(Services& services, const net::ExchangePtr& exchange, const Origin& origin) {
  Call call{.exchange = exchange, .node = origin.node};
  if (const Result<> served = serve(services, call, origin); !served) call.refuse(served.error());
}

}  // namespace muster::server
