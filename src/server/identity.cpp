#include "server/identity.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "format/units.h"
#include "model/text.h"
#include "os/clock.h"
#include "os/random.h"
#include "os/users.h"
#include "protocol/endpoint.h"

namespace muster::server {
namespace {

using Proof = Caller::Proof;

constexpr const char* kHowToGetAToken =
    "run `muster token create` on the server's machine, and put what it prints in MUSTER_TOKEN";
constexpr const char* kHowToGetAJoinToken = "`muster node join-command` on the server prints one";

constexpr const char* kHowToTrust =
    "its administrator names clusters and their users under `federation.trust`";

std::string_view first_part(std::string_view secret) { return secret.substr(0, secret.find('.')); }

}  // namespace

bool owns_the_server(Uid uid) { return uid == Uid::kRoot || uid == os::own_uid(); }

std::string Origin::text() const {
  if (!node.empty()) return "node " + node;
  return address.empty() ? "socket" : address;
}

std::string Caller::proof_text() const {
  const std::string as = terms.signed_in_as.empty() ? "" : " of " + terms.signed_in_as;
  switch (proof) {
    case Proof::kNone: break;
    case Proof::kSocket: return "socket";
    case Proof::kWordOfNode: return "node's word";
    case Proof::kUserToken: return "token " + token + (terms.peer.empty() ? as : " of cluster " + terms.peer);
    case Proof::kIdentityToken: return "identity token" + as;
    case Proof::kJobToken: return "token of job " + to_text(job.value_or(JobId{}));
    case Proof::kJoinToken: return "join token";
    case Proof::kNodeSecret: return "node's secret";
  }
  return "";
}

NodeClaim NodeClaim::in(std::string_view header) {
  const std::vector<std::string_view> words = format::split(header, ' ');
  if (words.size() != 2) return {};
  return {.name = std::string(words[0]), .credential = net::sha256(words[1])};
}

Identity::Identity(const Engine& engine, const Keys& keys, const std::vector<StoredToken>& tokens)
    : engine_(engine), keys_(keys) {
  for (const StoredToken& token : tokens) add(token);
}

Result<Caller> Identity::identify(const Origin& origin, std::string_view token) {
  if (token.empty()) return by_origin(origin);
  const Result<protocol::Token> parsed = protocol::parse_token(token);
  MUSTER_TRY(parsed);
  if (parsed->kind == "user") return by_user_token(parsed->secret);
  if (parsed->kind != "job") return by_join_token(parsed->kind == "join" ? parsed->secret : "");
  // Its owner's role may have come from signing in, of which a socket knows nothing.
  Result<Caller> local = by_origin(origin);
  return local && standing_of(*local).at_best() >= Role::kUser ? local : by_job_token(parsed->secret);
}

Result<Caller> Identity::identify(const protocol::SignedIn& person, const Sso& sso) {
  Result<User> user = account_for(person, sso);
  MUSTER_TRY(user);
  for (const std::string& group : person.groups)
    user->groups.edit().push_back(std::string(kSsoGroupPrefix) + group);
  return Caller{.proof = Proof::kIdentityToken,
                .actor = {.user = with_groups(std::move(*user))},
                .terms = {.expires = person.expires, .signed_in_as = person.name}};
}

Result<User> Identity::account_for(const protocol::SignedIn& person, const Sso& sso) {
  const auto rule = std::ranges::find_if(sso.accounts, [&](const AccountRule& each) {
    return each.group.empty() ? each.user == person.name : std::ranges::count(person.groups, each.group) > 0;
  });
  const bool has_rule = rule != sso.accounts.end();
  const std::optional<User> user =
      has_rule || sso.same_name ? user_named(has_rule ? rule->account : person.name) : std::nullopt;
  if (user && !owns_the_server(user->uid) &&
      (has_rule || std::cmp_greater_equal(std::to_underlying(user->uid), sso.min_uid)))
    return *user;
  return fail(ErrorCode::kForbidden,
              fmt::format("{} has signed in, but has no ordinary Unix account here", in_quotes(person.name)),
              "an administrator can give them one under `sso.accounts`");
}

const PeerTrust* Identity::trust_in(const std::string& peer) const {
  const std::vector<PeerTrust>& all = engine_.cluster().config().federation.trust;
  const auto found = std::ranges::find(all, peer, &PeerTrust::cluster);
  return found == all.end() ? nullptr : &*found;
}

Result<Caller> Identity::act_for(Caller peer, const std::string& name) {
  constexpr std::uint32_t kFirstOrdinary = 1000;
  const PeerTrust& trust = *trust_in(peer.terms.peer);
  const bool is_mapped = trust.accounts.contains(name);
  const bool is_named = is_mapped || std::ranges::count(trust.users, name) > 0;
  const bool may_be_anyone = std::ranges::count(trust.users, "*") > 0;
  const std::optional<User> user =
      is_named || may_be_anyone ? user_named(is_mapped ? trust.accounts.at(name) : name) : std::nullopt;
  if (!user ||
      (!is_named && (owns_the_server(user->uid) || std::to_underlying(user->uid) < kFirstOrdinary))) {
    return fail(ErrorCode::kForbidden,
                fmt::format("{} of cluster {} has no account here, or is not trusted", in_quotes(name),
                            peer.terms.peer),
                kHowToTrust);
  }
  peer.actor = {.user = with_groups(*user)};
  peer.terms.scope = {.most = Role::kUser};
  return peer;
}

Result<Caller> Identity::by_origin(const Origin& origin) {
  if (!origin.user) return fail(ErrorCode::kUnauthenticated, "the request has no token", kHowToGetAToken);
  const std::optional<User>& known = account_of(origin.user->uid).user;
  User user{.uid = origin.user->uid, .gid = origin.user->gid};
  user.name = known ? known->name : std::to_string(std::to_underlying(user.uid));
  if (origin.node.empty())
    return Caller{.proof = Proof::kSocket, .actor = {.user = with_groups(std::move(user))}};

  // Otherwise whoever took over one node could run jobs as root on all, or read the server's keys.
  if (owns_the_server(user.uid) || !is_own_group(user)) {
    const std::string group =
        owns_the_server(user.uid) ? "" : fmt::format(" in group {}", std::to_underlying(user.gid));
    return fail(
        ErrorCode::kUnauthenticated,
        fmt::format("node {} can vouch for ordinary users, but not for {}{}", origin.node, user.name, group),
        kHowToGetAToken);
  }
  return Caller{.proof = Proof::kWordOfNode,
                .actor = {.user = with_groups(std::move(user))},
                .terms = {.scope = {.most = Role::kUser}}};
}

Result<Caller> Identity::by_user_token(std::string_view secret) {
  const auto known = tokens_.find(std::string(first_part(secret)));
  // Its maker may have been revoked while it was being stored.
  const auto is_orphan = [&](const TokenTerms& terms) {
    return !terms.made_with.empty() && !tokens_.contains(terms.made_with);
  };
  if (known == tokens_.end() || !net::same_secret(net::sha256(secret), known->second.hash) ||
      is_orphan(known->second.terms))
    return fail(ErrorCode::kUnauthenticated, "the token is wrong, or has been revoked", kHowToGetAToken);
  const StoredToken& token = known->second;
  Caller caller{.proof = Proof::kUserToken,
                .actor = {.user = with_groups(token.user)},
                .terms = token.terms,
                .token = token.id};
  caller.terms.expires = expiry_of(token);
  if (!token.terms.peer.empty()) {
    caller.terms.scope = {.most = Role::kNone};
    if (trust_in(token.terms.peer) == nullptr)
      return fail(ErrorCode::kForbidden, "this cluster does not trust cluster " + token.terms.peer,
                  kHowToTrust);
  }
  if (is_still_good(caller)) return caller;
  return fail(ErrorCode::kUnauthenticated,
              fmt::format("token {} of {} has expired", token.id, token.user.name),
              token.terms.signed_in_as.empty() ? kHowToGetAToken : "sign in again with `muster login`");
}

Result<Caller> Identity::by_job_token(std::string_view secret) {
  const auto id = format::parse_integer(first_part(secret), 1, INT64_MAX);
  const Job* job = id ? engine_.cluster().find(static_cast<JobId>(*id)) : nullptr;
  if (job == nullptr || job->live_attempt() == nullptr ||
      !net::same_secret(secret, job_secret(job->id, static_cast<int>(job->attempts.size())))) {
    return fail(ErrorCode::kUnauthenticated, "the job's token is wrong, or its attempt has ended");
  }
  return Caller{.proof = Proof::kJobToken,
                .actor = {.user = with_groups(job->owner)},
                .terms = {.scope = {.most = Role::kUser}},
                .job = job->id};
}

Result<Caller> Identity::by_join_token(std::string_view secret) const {
  // The key itself was the token before those expired. A later cluster never shows it.
  if (net::same_secret(secret, keys_.join_secret)) return Caller{.proof = Proof::kJoinToken};
  if (net::same_secret(secret, machine_secret(first_part(secret))))
    return Caller{.proof = Proof::kJoinToken, .machine = std::string(first_part(secret))};
  const Instant expires{1s * format::parse_integer(first_part(secret), 0, INT64_MAX / 1000).value_or(0)};
  if (!net::same_secret(secret, join_secret(expires)))
    return fail(ErrorCode::kUnauthenticated, "the join token is wrong, or has been revoked",
                kHowToGetAJoinToken);
  if (os::now() < expires) return Caller{.proof = Proof::kJoinToken};
  return fail(ErrorCode::kUnauthenticated,
              fmt::format("the join token expired {} ago", rounded(os::now() - expires)),
              kHowToGetAJoinToken);
}

bool Identity::is_proved(const NodeClaim& claim) const {
  const NodePtr node = engine_.cluster().find_node(claim.name);
  return node && !claim.credential.empty() && net::same_secret(claim.credential, node->report.credential);
}

bool Identity::is_still_good(const Caller& caller) const {
  return os::now() < caller.terms.expires.value_or(Instant::max()) &&
         (caller.token.empty() || tokens_.contains(caller.token)) &&
         (caller.terms.peer.empty() || trust_in(caller.terms.peer) != nullptr) &&
         (caller.terms.signed_in_as.empty() || engine_.cluster().config().security.sso);
}

std::optional<Instant> Identity::expiry_of(const StoredToken& token) const {
  const std::optional<Duration>& longest = engine_.cluster().config().security.max_token_lifetime;
  if (!longest) return token.terms.expires;
  return std::min(token.terms.expires.value_or(Instant::max()), token.created + *longest);
}

Standing Identity::standing_of(const Caller& caller) const {
  const User& user = caller.actor.user;
  return {engine_.cluster().policy(), user,
          caller.has_user() ? caller.terms.scope : Scope{.most = Role::kNone}, owns_the_server(user.uid)};
}

User Identity::with_groups(User user) {
  const std::set<std::string>& named = engine_.cluster().policy().named_groups();
  // A policy engine may ask for any.
  const bool all_matter = engine_.cluster().config().security.admission.webhook.has_value();
  const auto matters = [&](const std::string& group) { return all_matter || named.contains(group); };
  std::vector<std::string> groups;
  std::ranges::copy_if(user.groups, std::back_inserter(groups), [&](const std::string& group) {
    return group.starts_with(kSsoGroupPrefix) && matters(group);
  });
  if (!named.empty() || all_matter) {
    std::optional<std::vector<std::string>>& all = account_of(user.uid).groups;
    if (!all) all = os::group_names(user.uid);
    std::ranges::copy_if(*all, std::back_inserter(groups), matters);
  }
  user.groups = std::move(groups);
  return user;
}

// A job runs with that group, and one such as `disk` is as good as root.
bool Identity::is_own_group(const User& user) {
  constexpr std::uint32_t kFirstOrdinary = 100;
  KnownAccount& known = account_of(user.uid);
  if (user.gid == Gid::kRoot) return false;
  if (!known.user) return std::to_underlying(user.gid) >= kFirstOrdinary;
  if (user.gid == known.user->gid) return true;
  if (!known.gids) {
    known.gids.emplace();
    for (const gid_t gid : os::groups_of(*known.user, os::Account{.user = *known.user}))
      known.gids->push_back(Gid{gid});
  }
  return std::ranges::count(*known.gids, user.gid) > 0;
}

std::string Identity::join_secret(Instant expires) const {
  constexpr std::size_t kDigits = 32;
  const std::string claim = std::to_string(expires.time_since_epoch() / 1s);
  return claim + "." + net::hmac_sha256(keys_.join_secret, claim).substr(0, kDigits);
}

std::string Identity::join_token(Instant expires) const {
  return protocol::token_text({.kind = "join", .secret = join_secret(expires), .pin = keys_.pin});
}

std::string Identity::machine_secret(std::string_view machine) const {
  return fmt::format("{}.{}", machine, net::hmac_sha256(keys_.job_key, fmt::format("machine {}", machine)));
}

std::string Identity::machine_token(std::string_view machine) const {
  return protocol::token_text({.kind = "join", .secret = machine_secret(machine), .pin = keys_.pin});
}

std::string Identity::job_secret(JobId job, int attempt) const {
  const std::string claim = fmt::format("{}.{}", to_text(job), attempt);
  return claim + "." + net::hmac_sha256(keys_.job_key, claim);
}

std::string Identity::job_token(JobId job, int attempt) const {
  return protocol::token_text({.kind = "job", .secret = job_secret(job, attempt), .pin = keys_.pin});
}

Identity::Minted Identity::mint(User user, std::string note, TokenTerms terms) const {
  const std::string id = os::random_hex(6);
  const std::string secret = id + "." + os::random_hex(16);
  return {.stored = {.id = id,
                     .hash = net::sha256(secret),
                     .user = std::move(user),
                     .note = std::move(note),
                     .created = os::now(),
                     .terms = std::move(terms)},
          .text = protocol::token_text({.kind = "user", .secret = secret, .pin = keys_.pin})};
}

// Remembered for a while, since the name service may be across a network and this runs on the loop.
Identity::KnownAccount& Identity::account_of(Uid uid) {
  KnownAccount& known = accounts_[uid];
  if (const Instant now = os::now(); now >= known.good_until) {
    const std::optional<os::Account> account = os::find_account(uid);
    known = {.user = account ? std::optional(account->user) : std::nullopt, .good_until = now + 1min};
  }
  return known;
}

std::optional<User> Identity::user_named(const std::string& name) {
  if (const auto seen = uids_.find(name); seen != uids_.end()) {
    if (const std::optional<User>& known = account_of(seen->second).user; known && known->name == name)
      return known;
  }
  const std::optional<os::Account> account = os::find_account(name);
  if (!account) return std::nullopt;
  uids_[name] = account->user.uid;
  return account->user;
}

}  // namespace muster::server
