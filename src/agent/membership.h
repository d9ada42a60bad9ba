#pragma once

#include <cstdint>
#include <string>

#include "model/error.h"
#include "model/node.h"

namespace muster::agent {

// Who this agent is and which cluster it has joined. Kept in its state folder, so that a restart needs no
// flags.
struct Membership {
  std::string id;
  std::string name;
  NodeDeclaration declared;
  std::string server;
  std::string other_servers;  // That the leader has named.
  std::string token;
  std::string cluster;
  std::int64_t epoch = 0;  // The highest that it has obeyed.

  // Makes and saves an id if the folder has none.
  [[nodiscard]] static Result<Membership> load(const std::string& state);
  [[nodiscard]] Result<> save(const std::string& state) const;
};

}  // namespace muster::agent
