// Users' tokens, and signing in.
#include <fmt/core.h>

#include <algorithm>

#include "model/limits.h"
#include "model/text.h"
#include "os/clock.h"
#include "os/users.h"
#include "server/routes.h"

namespace muster::server {
namespace {

using Proof = Caller::Proof;

api::Token view_of(const Services& services, const StoredToken& token) {
  return {.id = token.id,
          .user = token.user.name,
          .note = token.note,
          .created = token.created,
          .expires = services.identity.expiry_of(token),
          .role = token.terms.scope.most,
          .queue = token.terms.scope.queue,
          .signed_in_as = token.terms.signed_in_as,
          .peer = token.terms.peer};
}

// Several people may sign in to one account.
bool may_manage(const Services& services, const Call& call, const StoredToken& token) {
  const Caller& caller = call.caller;
  if (caller.proof == Proof::kUserToken && caller.is_scoped()) return caller.token == token.id;
  const std::string& person = caller.terms.signed_in_as;
  return services.standing(call).in_cluster() == Role::kAdmin ||
         (caller.actor.user.uid == token.user.uid && (person.empty() || person == token.terms.signed_in_as));
}

Result<User> holder_for(const Services& services, const Call& call, const std::string& name) {
  const User& own = call.caller.actor.user;
  if (name.empty() || name == own.name) return own;
  if (services.standing(call).in_cluster() != Role::kAdmin)
    return fail(ErrorCode::kForbidden, "only an administrator may make a token for another user");
  if (const auto account = os::find_account(name)) return account->user;
  return fail(ErrorCode::kInvalid, "the server's machine has no user " + in_quotes(name),
              "a token stands for a Unix account, under which its jobs run");
}

Result<TokenTerms> terms_for(const Services& services, const Caller& caller,
                             const api::TokenRequest& request) {
  // Otherwise a node's word for a user who has a role would become that role.
  if (caller.proof == Proof::kWordOfNode)
    return fail(ErrorCode::kForbidden, "a token can't be made through a node's socket",
                "run this on the server's machine");
  if (caller.is_scoped()) return fail(ErrorCode::kForbidden, "a token with a scope can't make others");
  if (request.note.size() > limits::kNoteBytes)
    return fail(ErrorCode::kTooLarge, fmt::format("a note may have up to {} bytes", limits::kNoteBytes));
  MUSTER_TRY(check_queue(services, request.queue));
  if (request.role == Role::kNone || request.expires == Duration{0})
    return fail(ErrorCode::kInvalid, "such a token would be good for nothing");
  const std::optional<Duration>& longest = services.security().max_token_lifetime;
  if (longest && request.expires > longest)
    return fail(ErrorCode::kForbidden, fmt::format("a token may last up to {} here", to_text(*longest)));

  // It never outlasts the credential that made it.
  TokenTerms terms = caller.terms;
  terms.made_with = caller.token;
  terms.scope = {.most = request.role.value_or(Role::kAdmin), .queue = request.queue};
  if (const std::optional<Duration> lifetime = request.expires ? request.expires : longest)
    terms.expires = std::min(terms.expires.value_or(Instant::max()), os::now() + *lifetime);
  return terms;
}

Result<> issue(Services& services, const Call& call, const User& holder, std::string note, TokenTerms terms) {
  return issue_token(services, call, holder, std::move(note), std::move(terms),
                     [call](const api::Token& token) { call.reply(token); });
}

Result<> check_peer_request(const Services& services, const Call& call, const api::TokenRequest& request) {
  if (services.standing(call).in_cluster() != Role::kAdmin)
    return fail(ErrorCode::kForbidden, "only an administrator may make a token for a peer");
  if (!request.user.empty() || request.role || !request.queue.empty())
    return fail(ErrorCode::kInvalid, "a peer's token has no user, role or queue of its own",
                "`federation.trust` says for whom it acts, and their roles here say what they may do");
  return validate_name("cluster", request.peer);
}

Result<> create_token(Services& services, const Call& call) {
  Result<api::TokenRequest> request = call.input<api::TokenRequest>();
  MUSTER_TRY(request);
  Result<TokenTerms> terms = terms_for(services, call.caller, *request);
  MUSTER_TRY(terms);
  const Result<User> holder = holder_for(services, call, request->user);
  MUSTER_TRY(holder);
  if (holder->uid != call.caller.actor.user.uid) terms->signed_in_as.clear();
  if (!request->peer.empty()) {
    MUSTER_TRY(check_peer_request(services, call, *request));
    terms->peer = request->peer;
    terms->scope.most = Role::kUser;
  }
  return issue(services, call, *holder, std::move(request->note), std::move(*terms));
}

Result<> list_tokens(Services& services, const Call& call) {
  api::TokenList list;
  for (const auto& [id, token] : services.identity.tokens()) {
    if (may_manage(services, call, token)) list.tokens.push_back(view_of(services, token));
  }
  std::ranges::sort(list.tokens, {}, &api::Token::created);
  call.reply(list);
  return {};
}

std::vector<std::string> with_offspring(const Identity& identity, const std::string& id) {
  std::multimap<std::string_view, std::string_view> made_with;
  for (const auto& [each, token] : identity.tokens()) made_with.emplace(token.terms.made_with, each);
  std::vector<std::string> family{id};
  for (std::size_t at = 0; at < family.size(); ++at) {
    for (auto [child, end] = made_with.equal_range(family[at]); child != end; ++child)
      family.emplace_back(child->second);
  }
  return family;
}

Result<> revoke(Services& services, const Call& call) {
  const auto found = services.identity.tokens().find(call.subject);
  if (found == services.identity.tokens().end() || !may_manage(services, call, found->second)) {
    // Not quoted, since it may be a whole token.
    return fail(ErrorCode::kNotFound, "you have no token with that id",
                "`muster token list` gives their ids");
  }
  revoke_token(services, call, call.subject,
               [call, view = view_of(services, found->second)] { call.reply(view); });
  return {};
}

Result<> sign_in_place(Services& services, const Call& call) {
  const std::optional<Sso>& sso = services.security().sso;
  if (!sso) {
    return fail(ErrorCode::kNotFound, "this cluster has no single sign-on",
                "`muster token create` on the server's machine makes a token, which `muster login` takes in "
                "MUSTER_TOKEN");
  }
  call.reply(api::SignInPlace{
      .issuer = sso->issuer, .client_id = sso->client_id, .scopes = sso->scopes, .pin = services.keys.pin});
  return {};
}

Result<> sign_in(Services& services, const Call& call) {
  if (call.caller.proof != Proof::kIdentityToken)
    return fail(ErrorCode::kForbidden, "signing in takes the identity provider's token",
                "`muster login` gets one");
  return issue(services, call, call.caller.actor.user, "login from " + call.origin.text(),
               {.expires = os::now() + services.security().sso->session,
                .signed_in_as = call.caller.terms.signed_in_as});
}

}  // namespace

// Also clears away those of the user's that have expired.
Result<> issue_token(Services& services, const Call& call, const User& holder, std::string note,
                     TokenTerms terms, std::function<void(const api::Token&)> then) {
  std::vector<std::string> expired;
  std::size_t live = 0;
  for (const auto& [id, token] : services.identity.tokens()) {
    if (token.user.uid != holder.uid) continue;
    token.terms.expires.value_or(Instant::max()) <= os::now() ? expired.push_back(id)
                                                              : static_cast<void>(++live);
  }
  if (live >= limits::kTokensOfAUser) {
    return fail(ErrorCode::kTooLarge, fmt::format("{} has {} tokens, which is the limit", holder.name, live),
                "`muster token revoke` ends those that are not needed");
  }
  Identity::Minted minted = services.identity.mint(holder, std::move(note), std::move(terms));
  store::Batch& batch = services.engine.batch();
  batch.new_tokens.push_back(minted.stored);
  batch.revoked_tokens.insert(batch.revoked_tokens.end(), expired.begin(), expired.end());

  api::Token view = view_of(services, minted.stored);
  AuditRecord record = call.audit_record();
  record.subject = view.id;
  record.detail = format::to_json(view, format::JsonWriter::Style::kExact);
  view.token = minted.text;
  services.commit(call, std::move(record),
                  [&services, then = std::move(then), view, expired, stored = std::move(minted.stored)] {
                    for (const std::string& id : expired) services.identity.revoke(id);
                    services.identity.add(stored);
                    then(view);
                  });
  return {};
}

void revoke_token(Services& services, const Call& call, const std::string& id, std::function<void()> then) {
  const std::vector<std::string> family = with_offspring(services.identity, id);
  std::ranges::copy(family, std::back_inserter(services.engine.batch().revoked_tokens));
  AuditRecord record = call.audit_record();
  record.subject = id;
  if (family.size() > 1) record.detail = "with those that it made: " + listed(std::span(family).subspan(1));
  services.commit(call, std::move(record), [&services, family, then = std::move(then)] {
    for (const std::string& each : family) services.identity.revoke(each);
    services.events.review();
    then();
  });
}

std::vector<Route> token_routes() {
  return {
      {.method = "POST",
       .path = "/v1/tokens",
       .name = "createToken",
       .summary = "Make a token. Its secret is given only here.",
       .input = form<api::TokenRequest>(),
       .output = form<api::Token>(),
       .status = 201,
       .handle = create_token},
      {.method = "GET",
       .path = "/v1/tokens",
       .name = "listTokens",
       .summary = "List the caller's tokens, or all for an administrator.",
       .least = Role::kNone,
       .output = form<api::TokenList>(),
       .handle = list_tokens},
      {.method = "DELETE",
       .path = "/v1/tokens/{token}",
       .name = "revokeToken",
       .summary = "Revoke a token, by its id, and those that were made with it.",
       .least = Role::kNone,
       .output = form<api::Token>(),
       .handle = revoke},
      {.method = "GET",
       .path = "/v1/login",
       .name = "getSignInPlace",
       .summary = "Say which identity provider the cluster trusts.",
       .access = Access::kAnyone,
       .output = form<api::SignInPlace>(),
       .handle = sign_in_place},
      {.method = "POST",
       .path = "/v1/login",
       .name = "signIn",
       .summary =
           "Exchange the provider's identity token, given as the bearer token, for one that lasts a session.",
       .output = form<api::Token>(),
       .status = 201,
       .handle = sign_in},
  };
}

}  // namespace muster::server
