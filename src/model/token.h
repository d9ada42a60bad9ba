#pragma once

#include <string>

#include "model/ids.h"
#include "model/time.h"

namespace muster {

// What is kept of a user's API token. The secret itself never is.
struct StoredToken {
  std::string id;
  std::string hash;
  User user;
  std::string note;
  Instant created;
};

}  // namespace muster
