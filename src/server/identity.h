#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "control/commands.h"
#include "model/standing.h"
#include "model/token.h"
#include "protocol/openid.h"
#include "server/engine.h"
#include "server/keys.h"

namespace muster::server {

// How a request arrived.
struct Origin {
  std::optional<User> user;  // By the kernel's word, or by that of `node`.
  std::string node;          // Whose agent carried it here, if any.
  std::string address;       // On TCP.
  bool is_private = true;

  [[nodiscard]] std::string text() const;
};

struct Caller {
  enum class Proof : std::uint8_t {
    kNone,
    kSocket,
    kWordOfNode,
    kUserToken,
    kIdentityToken,  // The provider's own.
    kJobToken,
    kJoinToken,  // These two have no user.
    kNodeSecret,
  };

  Proof proof = Proof::kNone;
  control::Actor actor;  // `admin` is set for the request in hand.
  TokenTerms terms;
  std::string token;  // Its id, if it is a user's.
  std::optional<JobId> job;
  std::string machine;  // Of a pool, if its join token is for that alone.

  [[nodiscard]] bool is_agent() const { return proof == Proof::kJoinToken || proof == Proof::kNodeSecret; }
  [[nodiscard]] bool has_user() const { return proof != Proof::kNone && !is_agent(); }
  [[nodiscard]] bool is_scoped() const {
    return terms.scope.most != Role::kAdmin || !terms.scope.queue.empty();
  }
  // "token 3f9a0c27b1d4", for the audit trail.
  [[nodiscard]] std::string proof_text() const;
};

// What an agent says of itself in protocol::kNodeHeader.
struct NodeClaim {
  std::string name;
  std::string credential;  // The hash of its secret.

  [[nodiscard]] static NodeClaim in(std::string_view header);
};

// Says who is calling, and issues the tokens by which it can tell.
class Identity {
 public:
  Identity(const Engine& engine, const Keys& keys, const std::vector<StoredToken>& tokens);

  // `token` may be empty. A user's token counts before the socket's word, and a job's after it.
  [[nodiscard]] Result<Caller> identify(const Origin& origin, std::string_view token);
  [[nodiscard]] Result<Caller> identify(const protocol::SignedIn& person, const Sso& sso);
  // A peer's token is good for nothing until it has named a user for whom that peer is trusted.
  [[nodiscard]] Result<Caller> act_for(Caller peer, const std::string& name);
  [[nodiscard]] bool is_proved(const NodeClaim& claim) const;
  // For a connection that outlasts its request.
  [[nodiscard]] bool is_still_good(const Caller& caller) const;

  // Good until the configuration changes.
  [[nodiscard]] Standing standing_of(const Caller& caller) const;

  // These three are signed, so nothing is stored.
  [[nodiscard]] std::string join_token(Instant expires) const;
  // Good for one agent to join as that machine, while it is starting.
  [[nodiscard]] std::string machine_token(std::string_view machine) const;
  // Good while that attempt holds resources.
  [[nodiscard]] std::string job_token(JobId job, int attempt) const;

  struct Minted {
    StoredToken stored;
    std::string text;
  };
  // Of no use until it has been stored and added.
  [[nodiscard]] Minted mint(User user, std::string note, TokenTerms terms) const;
  void add(const StoredToken& token) { tokens_[token.id] = token; }
  void revoke(const std::string& id) { tokens_.erase(id); }
  [[nodiscard]] const std::map<std::string, StoredToken>& tokens() const { return tokens_; }
  // Its own expiry, or the site's if that is sooner.
  [[nodiscard]] std::optional<Instant> expiry_of(const StoredToken& token) const;

 private:
  struct KnownAccount {
    std::optional<User> user;
    // These are looked up when they are first needed.
    std::optional<std::vector<std::string>> groups;
    std::optional<std::vector<Gid>> gids;
    Instant good_until;
  };

  [[nodiscard]] Result<User> account_for(const protocol::SignedIn& person, const Sso& sso);
  [[nodiscard]] Result<Caller> by_origin(const Origin& origin);
  [[nodiscard]] Result<Caller> by_user_token(std::string_view secret);
  [[nodiscard]] Result<Caller> by_job_token(std::string_view secret);
  [[nodiscard]] Result<Caller> by_join_token(std::string_view secret) const;
  [[nodiscard]] std::string job_secret(JobId job, int attempt) const;
  [[nodiscard]] std::string join_secret(Instant expires) const;
  [[nodiscard]] std::string machine_secret(std::string_view machine) const;
  [[nodiscard]] const PeerTrust* trust_in(const std::string& peer) const;
  // With those of its Unix groups, and of the provider's that it has, that a rule could ask for.
  [[nodiscard]] User with_groups(User user);
  [[nodiscard]] bool is_own_group(const User& user);
  [[nodiscard]] KnownAccount& account_of(Uid uid);
  [[nodiscard]] std::optional<User> user_named(const std::string& name);

  const Engine& engine_;
  const Keys& keys_;
  std::map<std::string, StoredToken> tokens_;  // By id.
  std::map<Uid, KnownAccount> accounts_;
  std::map<std::string, Uid> uids_;
};

// Root, or the server's own user: either could rewrite the store.
[[nodiscard]] bool owns_the_server(Uid uid);

}  // namespace muster::server
