// The server itself: its status, its configuration, its tokens and its description.
#include <fmt/core.h>

#include <algorithm>

#include "model/limits.h"
#include "model/text.h"
#include "model/version.h"
#include "os/users.h"
#include "server/openapi.h"
#include "server/routes.h"

namespace muster::server {
namespace {

Result<> status(Services& services, const Call& call) {
  const Result<> writable = services.engine.writable();
  call.reply(api::Status{.version = std::string(version()),
                         .address = services.address,
                         .user = call.caller.actor.user.name,
                         .admin = call.caller.actor.admin,
                         .job = call.caller.job,
                         .storage_error = writable ? "" : to_text(writable.error()),
                         .store = services.store,
                         .epoch = services.epoch});
  return {};
}

Result<> reload(Services& services, const Call& call) {
  call.reply(services.reload());
  return {};
}

Result<> describe(Services&, const Call& call) {
  call.reply_json(openapi_document(routes()));
  return {};
}

api::Token view_of(const StoredToken& token) {
  return {.id = token.id, .user = token.user.name, .note = token.note, .created = token.created};
}

bool may_manage(const control::Actor& actor, const StoredToken& token) {
  return actor.admin || actor.user.uid == token.user.uid;
}

Result<User> holder_for(const control::Actor& actor, const std::string& name) {
  if (name.empty() || name == actor.user.name) return actor.user;
  if (!actor.admin)
    return fail(ErrorCode::kForbidden, "only an administrator may make a token for another user");
  if (const auto account = os::find_account(name)) return account->user;
  return fail(ErrorCode::kInvalid, "the server's machine has no user " + in_quotes(name),
              "a token stands for a Unix account, under which its jobs run");
}

Result<> create_token(Services& services, const Call& call) {
  const Result<api::TokenRequest> request = call.input<api::TokenRequest>();
  MUSTER_TRY(request);
  // Otherwise a node's word for a user who is listed under `admins` would become that role.
  if (call.caller.by_word_of_node) {
    return fail(ErrorCode::kForbidden, "a token can't be made through a node's socket",
                "run this on the server's machine");
  }
  if (request->note.size() > limits::kNoteBytes) {
    return fail(ErrorCode::kTooLarge, fmt::format("a note may have up to {} bytes", limits::kNoteBytes));
  }
  const Result<User> holder = holder_for(call.caller.actor, request->user);
  MUSTER_TRY(holder);

  Identity::Minted minted = services.identity.mint(*holder, request->note);
  services.engine.batch().new_tokens.push_back(minted.stored);
  services.engine.when_durable([&services, call, minted = std::move(minted)](const Result<>& durable) {
    if (!durable) {
      call.refuse(durable.error());
      return;
    }
    services.identity.add(minted.stored);
    api::Token view = view_of(minted.stored);
    view.token = minted.text;
    call.reply(view);
  });
  return {};
}

Result<> list_tokens(Services& services, const Call& call) {
  api::TokenList list;
  for (const auto& [id, token] : services.identity.tokens()) {
    if (may_manage(call.caller.actor, token)) list.tokens.push_back(view_of(token));
  }
  std::ranges::sort(list.tokens, {}, &api::Token::created);
  call.reply(list);
  return {};
}

Result<> revoke_token(Services& services, const Call& call) {
  const auto found = services.identity.tokens().find(call.subject);
  if (found == services.identity.tokens().end() || !may_manage(call.caller.actor, found->second)) {
    return fail(ErrorCode::kNotFound, "you have no token " + in_quotes(call.subject),
                "`muster token list` gives their ids");
  }
  services.engine.batch().revoked_tokens.push_back(call.subject);
  services.engine.when_durable([&services, call, view = view_of(found->second)](const Result<>& durable) {
    if (durable) services.identity.revoke(view.id);
    durable ? call.reply(view) : call.refuse(durable.error());
  });
  return {};
}

}  // namespace

std::vector<Route> site_routes() {
  return {
      {.method = "GET",
       .path = "/v1/status",
       .name = "getStatus",
       .summary = "The server's version and health, and who it takes the caller for.",
       .access = Access::kUsersAndJobs,
       .output = form<api::Status>(),
       .handle = status},
      {.method = "POST",
       .path = "/v1/config/reload",
       .name = "reloadConfig",
       .summary = "Read the configuration file again. A faulty one changes nothing.",
       .access = Access::kAdmins,
       .output = form<api::Reloaded>(),
       .handle = reload},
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
       .output = form<api::TokenList>(),
       .handle = list_tokens},
      {.method = "DELETE",
       .path = "/v1/tokens/{token}",
       .name = "revokeToken",
       .summary = "Revoke a token, by its id.",
       .output = form<api::Token>(),
       .handle = revoke_token},
      {.method = "GET",
       .path = "/openapi.json",
       .name = "getOpenApi",
       .summary = "This document.",
       .access = Access::kUsersAndJobs,
       .media_type = "application/json",
       .handle = describe},
  };
}

}  // namespace muster::server
