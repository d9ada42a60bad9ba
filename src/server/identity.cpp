#include "server/identity.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "format/units.h"
#include "os/clock.h"
#include "os/random.h"
#include "os/users.h"
#include "protocol/endpoint.h"

namespace muster::server {
namespace {

constexpr const char* kHowToGetAToken =
    "run `muster token create` on the server's machine, and put what it prints in MUSTER_TOKEN";

}  // namespace

Identity::Identity(const Engine& engine, const Keys& keys, const std::vector<StoredToken>& tokens)
    : engine_(engine), keys_(keys) {
  for (const StoredToken& token : tokens) add(token);
}

Result<Caller> Identity::identify(const Origin& origin, std::string_view token) {
  if (!origin.is_private) {
    return fail(ErrorCode::kUnauthenticated, "plain HTTP is served only on the server's own machine",
                "use https://");
  }
  if (token.empty()) return by_origin(origin);

  const Result<protocol::Token> parsed = protocol::parse_token(token);
  MUSTER_TRY(parsed);
  if (parsed->kind == "user") return by_user_token(parsed->secret);
  if (parsed->kind == "job") {
    Result<Caller> local = by_origin(origin);
    return local ? local : by_job_token(parsed->secret, token);
  }
  if (parsed->kind == "join" && net::same_secret(parsed->secret, keys_.join_secret)) {
    return Caller{.is_agent = true};
  }
  return fail(ErrorCode::kUnauthenticated, "the join token is wrong",
              "`muster node join-command` on the server prints the right one");
}

Result<Caller> Identity::by_origin(const Origin& origin) {
  if (!origin.user) return fail(ErrorCode::kUnauthenticated, "the request has no token", kHowToGetAToken);
  User user = *origin.user;
  user.name = name_of(user);
  if (origin.node.empty()) return Caller{.actor = {.user = user, .admin = is_admin(user)}};

  // Otherwise whoever took over one node could run jobs as root on all, or read the server's keys.
  if (user.uid == Uid::kRoot || user.gid == Gid::kRoot || user.uid == os::own_uid()) {
    return fail(ErrorCode::kUnauthenticated,
                fmt::format("node {} can vouch for ordinary users, but not for {}", origin.node, user.name),
                kHowToGetAToken);
  }
  return Caller{.actor = {.user = user}, .by_word_of_node = true};
}

Result<Caller> Identity::by_user_token(std::string_view secret) const {
  const auto known = tokens_.find(std::string(secret.substr(0, secret.find('.'))));
  if (known == tokens_.end() || !net::same_secret(net::sha256(secret), known->second.hash)) {
    return fail(ErrorCode::kUnauthenticated, "the token is wrong, or has been revoked", kHowToGetAToken);
  }
  const User& user = known->second.user;
  return Caller{.actor = {.user = user, .admin = is_admin(user)}};
}

Result<Caller> Identity::by_job_token(std::string_view secret, std::string_view token) const {
  const auto id = format::parse_integer(secret.substr(0, secret.find('.')), 1, INT64_MAX);
  const Job* job = id ? engine_.cluster().find(static_cast<JobId>(*id)) : nullptr;
  if (job == nullptr || job->live_attempt() == nullptr ||
      !net::same_secret(token, job_token(job->id, static_cast<int>(job->attempts.size())))) {
    return fail(ErrorCode::kUnauthenticated, "the job's token is wrong, or its attempt has ended");
  }
  return Caller{.actor = {.user = job->owner}, .job = job->id};
}

User Identity::with_groups(User user) {
  const std::set<std::string>& named = engine_.cluster().policy().named_groups();
  user.groups.clear();
  if (named.empty()) return user;
  std::ignore = name_of(user);
  std::optional<std::vector<std::string>>& all = names_[user.uid].groups;
  if (!all) all = os::group_names(user.uid);
  std::ranges::copy_if(*all, std::back_inserter(user.groups),
                       [&](const std::string& group) { return named.contains(group); });
  return user;
}

std::string Identity::join_token() const {
  return protocol::token_text({.kind = "join", .secret = keys_.join_secret, .pin = keys_.pin});
}

std::string Identity::job_token(JobId job, int attempt) const {
  const std::string claim = fmt::format("{}.{}", to_text(job), attempt);
  return protocol::token_text(
      {.kind = "job", .secret = claim + "." + net::hmac_sha256(keys_.job_key, claim), .pin = keys_.pin});
}

Identity::Minted Identity::mint(User user, std::string note) const {
  const std::string id = os::random_hex(6);
  const std::string secret = id + "." + os::random_hex(16);
  return {.stored = {.id = id,
                     .hash = net::sha256(secret),
                     .user = std::move(user),
                     .note = std::move(note),
                     .created = os::now()},
          .text = protocol::token_text({.kind = "user", .secret = secret, .pin = keys_.pin})};
}

bool Identity::is_admin(const User& user) const {
  return user.uid == Uid::kRoot || user.uid == os::own_uid() ||
         std::ranges::count(engine_.cluster().config().admins, user.name) > 0;
}

// Remembered for a while, since the name service may be across a network and this runs on the loop.
std::string Identity::name_of(const User& user) {
  KnownName& known = names_[user.uid];
  if (const Instant now = os::now(); now >= known.good_until) {
    const auto account = os::find_account(user.uid);
    known = {.name = account ? account->user.name : "", .good_until = now + 1min};
  }
  if (!known.name.empty()) return known.name;
  return user.name.empty() ? std::to_string(std::to_underlying(user.uid)) : user.name;
}

}  // namespace muster::server
