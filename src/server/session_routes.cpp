// Signing a browser in and out.
#include <algorithm>

#include "os/clock.h"
#include "os/random.h"
#include "protocol/endpoint.h"
#include "server/routes.h"

namespace muster::server {
namespace {

constexpr Duration kSession = 12h;
constexpr std::string_view kNote = "console from ";

// Or a token with a narrow scope could fill its owner's quota of tokens. It can end only sessions of that
// scope.
void end_oldest_sessions(Services& services, Call call) {
  constexpr std::size_t kMostAlike = 20;
  const auto kind_of = [](const User& user, const TokenTerms& terms) {
    return std::tie(user.uid, terms.scope.most, terms.scope.queue, terms.signed_in_as);
  };
  std::vector<std::pair<Instant, std::string>> alike;
  for (const auto& [id, token] : services.identity.tokens()) {
    if (token.note.starts_with(kNote) &&
        kind_of(token.user, token.terms) == kind_of(call.caller.actor.user, call.caller.terms))
      alike.emplace_back(token.created, id);
  }
  std::ranges::sort(alike, std::greater<>());
  call.action = "endSession";
  for (std::size_t at = kMostAlike - 1; at < alike.size(); ++at)
    revoke_token(services, call, alike[at].second, [] {});
}

void reply_with_cookie(const Call& call, const api::Session& session, std::string token) {
  const Duration lifetime = std::max<Duration>(session.expires - os::now(), 0s);
  call.exchange->respond(
      call.status, format::to_json(session, format::JsonWriter::Style::kPublic) + "\n",
      {{"Content-Type", "application/json"},
       {"Cache-Control", "no-store"},
       {"Set-Cookie", session_cookie(call.exchange->request(), session.key, std::move(token), lifetime)}});
}

// It has the scope of the credential that began it, and outlasts that only if it is the provider's.
Result<> begin_for(Services& services, Call call, const Result<Caller>& caller) {
  MUSTER_TRY(caller);
  call.caller = *caller;
  if (!caller->has_user() || caller->job)
    return fail(ErrorCode::kForbidden, "only a user's token can sign in");
  if (!services.identity.is_still_good(*caller) && caller->proof != Caller::Proof::kIdentityToken)
    return fail(ErrorCode::kUnauthenticated, "the token behind this link has expired, or been revoked");
  MUSTER_TRY(services.engine.writable());
  end_oldest_sessions(services, call);
  TokenTerms terms = caller->terms;
  terms.made_with = caller->token;
  terms.expires = caller->proof == Caller::Proof::kIdentityToken
                      ? os::now() + services.security().sso->session
                      : std::min(terms.expires.value_or(Instant::max()), os::now() + kSession);
  return issue_token(services, call, caller->actor.user, std::string(kNote) + call.origin.text(),
                     std::move(terms), [call](const api::Token& token) {
                       reply_with_cookie(call, {.key = os::random_hex(16), .expires = token.expires.value()},
                                         token.token.value());
                     });
}

// Anyone may ask, and each answer takes a request to the provider.
Result<> check_pace(Services& services, const Call& call) {
  constexpr int kPerSecond = 10;
  if (services.rates.allows("signing in from " + call.origin.text(), 1, kPerSecond, os::now())) return {};
  return fail(ErrorCode::kUnavailable, "there have been too many tries to sign in from here",
              "wait a few seconds");
}

Result<> begin(Services& services, const Call& call) {
  const net::HttpMessage& http = call.exchange->request();
  // No other site's page can add a header, and so sign its visitor in as someone else.
  if (http.header(protocol::kSessionHeader).empty())
    return fail(ErrorCode::kForbidden, "signing in takes the header Muster-Session, with any value");
  const Result<api::SessionRequest> request = call.input<api::SessionRequest>();
  MUSTER_TRY(request);
  if (!request->ticket.empty())
    return begin_for(services, call, services.tickets.redeem(request->ticket, os::now()));
  if (request->code.empty())
    return begin_for(services, call, services.identity.identify({}, bearer_token(http)));
  MUSTER_TRY(check_pace(services, call));
  services.single_sign_on.redeem(*request, [&services, call](const Result<protocol::SignedIn>& person) {
    const Result<> begun = begin_for(services, call,
                                     person ? services.identity.identify(*person, *services.security().sso)
                                            : std::unexpected(person.error()));
    if (!begun) call.refuse(begun.error());
  });
  return {};
}

Result<> end(Services& services, const Call& call) {
  if (call.caller.token.empty() || !bearer_token(call.exchange->request()).empty())
    return fail(ErrorCode::kNotFound, "this request is not of a browser's session",
                "`muster token revoke` ends a token");
  revoke_token(services, call, call.caller.token, [call] { reply_with_cookie(call, {}, ""); });
  return {};
}

Result<> ticket(Services& services, const Call& call) {
  Result<api::Ticket> link = services.tickets.issue(call.caller, services.address, os::now());
  MUSTER_TRY(link);
  services.commit_and_reply(call, std::move(*link));
  return {};
}

Result<> browser_sign_in(Services& services, const Call& call) {
  if (!services.security().sso) return fail(ErrorCode::kNotFound, "this cluster has no single sign-on");
  MUSTER_TRY(check_pace(services, call));
  services.single_sign_on.locate([call](const Result<api::BrowserSignIn>& place) { call.reply(place); });
  return {};
}

}  // namespace

std::vector<Route> session_routes() {
  return {
      {.method = "POST",
       .path = "/v1/session",
       .name = "beginSession",
       .summary = "Sign a browser in, by a ticket, by the provider's code, or by the bearer token.",
       .access = Access::kAnyone,
       .has_private_input = true,
       .input = form<api::SessionRequest>(),
       .output = form<api::Session>(),
       .status = 201,
       .handle = begin},
      {.method = "DELETE",
       .path = "/v1/session",
       .name = "endSession",
       .summary = "Sign a browser out.",
       .least = Role::kNone,
       .output = form<api::Session>(),
       .handle = end},
      {.method = "POST",
       .path = "/v1/tickets",
       .name = "createTicket",
       .summary = "Make a link that opens the console as the caller, once and within an hour.",
       .output = form<api::Ticket>(),
       .status = 201,
       .handle = ticket},
      {.method = "GET",
       .path = "/v1/login/browser",
       .name = "getBrowserSignIn",
       .summary = "Say where a browser goes to sign in.",
       .access = Access::kAnyone,
       .output = form<api::BrowserSignIn>(),
       .handle = browser_sign_in},
  };
}

}  // namespace muster::server
