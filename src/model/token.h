#pragma once

#include <optional>
#include <string>

#include "model/ids.h"
#include "model/security.h"
#include "model/time.h"

namespace muster {

struct TokenTerms {
  Scope scope;
  std::optional<Instant> expires;
  // At the identity provider, if it comes from there. Its user then has their groups.
  std::string signed_in_as;
  std::string made_with;  // The id of the token that made it, if one did. It goes with that.
  std::string peer;       // If it is that cluster's, to act for the users for whom it is trusted.
};

// What is kept of a user's API token. The secret itself never is.
struct StoredToken {
  std::string id;
  std::string hash;
  User user;
  std::string note;
  Instant created;
  TokenTerms terms;
};

struct StoredSecret {
  std::string owner;  // "user UID" or "queue NAME".
  std::string name;
  std::string sealed;  // Empty if it is to be deleted.
  std::string set_by;
  Instant set_at;
};

}  // namespace muster
