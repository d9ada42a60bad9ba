#pragma once

#include <cstdint>
#include <string>

#include "model/error.h"
#include "model/node.h"
#include "net/http_message.h"
#include "net/stream.h"

namespace muster::agent {

// Who this agent is and which cluster it has joined. Kept in its state folder, so that a restart needs no
// flags.
struct Membership {
  std::string id;
  std::string name;
  NodeDeclaration declared;
  std::string server;
  std::string other_servers;  // That the leader has named.
  std::string token;          // To join with. It is forgotten once the server has the secret on record.
  std::string secret;
  std::vector<std::string> pins;  // Of the server's keys, the present one last.
  std::string cluster;
  std::int64_t epoch = 0;  // The highest that it has obeyed.

  // Makes and saves an id and a secret if the folder has none.
  [[nodiscard]] static Result<Membership> load(const std::string& state);
  // Writes nothing. It is empty if the folder has none.
  [[nodiscard]] static Result<Membership> peek(const std::string& state);
  [[nodiscard]] Result<> save(const std::string& state) const;

  // A token that has been given before may pin a key that the server has since replaced.
  [[nodiscard]] Result<> take_token(const std::string& given);
  void take_pin(const std::string& pin);
  [[nodiscard]] Result<net::Endpoint> endpoint_at(const std::string& address) const;
  [[nodiscard]] net::Headers credentials() const;
};

}  // namespace muster::agent
