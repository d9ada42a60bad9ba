#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "control/commands.h"
#include "model/token.h"
#include "server/engine.h"
#include "server/keys.h"

namespace muster::server {

// How a request arrived.
struct Origin {
  std::optional<User> user;  // By the kernel's word, or by that of `node`.
  std::string node;          // Whose agent carried it here, if any.
  bool is_private = true;
};

struct Caller {
  control::Actor actor;
  std::optional<JobId> job;  // Set if the credential is that job's token.
  bool by_word_of_node = false;
  bool is_agent = false;  // The credential is the join token, and there is no user.
};

// Says who is calling, and issues the tokens by which it can tell.
class Identity {
 public:
  Identity(const Engine& engine, const Keys& keys, const std::vector<StoredToken>& tokens);

  // `token` may be empty. A user's token counts before the socket's word, and a job's after it.
  [[nodiscard]] Result<Caller> identify(const Origin& origin, std::string_view token);

  // With those of the user's groups that the configuration names.
  [[nodiscard]] User with_groups(User user);

  [[nodiscard]] std::string join_token() const;
  // Good while that attempt holds resources. It is signed, so nothing is stored.
  [[nodiscard]] std::string job_token(JobId job, int attempt) const;

  struct Minted {
    StoredToken stored;
    std::string text;
  };
  // Of no use until it has been stored and added.
  [[nodiscard]] Minted mint(User user, std::string note) const;
  void add(const StoredToken& token) { tokens_[token.id] = token; }
  void revoke(const std::string& id) { tokens_.erase(id); }
  [[nodiscard]] const std::map<std::string, StoredToken>& tokens() const { return tokens_; }

 private:
  struct KnownName {
    std::string name;
    std::optional<std::vector<std::string>> groups;  // Looked up when they are first needed.
    Instant good_until;
  };

  [[nodiscard]] Result<Caller> by_origin(const Origin& origin);
  [[nodiscard]] Result<Caller> by_user_token(std::string_view secret) const;
  [[nodiscard]] Result<Caller> by_job_token(std::string_view secret, std::string_view token) const;
  [[nodiscard]] bool is_admin(const User& user) const;
  [[nodiscard]] std::string name_of(const User& user);

  const Engine& engine_;
  const Keys& keys_;
  std::map<std::string, StoredToken> tokens_;  // By id.
  std::map<Uid, KnownName> names_;
};

}  // namespace muster::server
