#pragma once

#include <functional>
#include <memory>
#include <string>

#include "model/node.h"
#include "net/loop.h"

namespace muster::agent {

struct Options {
  std::string state;   // An absolute path.
  std::string name;    // If empty, the one under which it joined before, or else the machine's.
  std::string server;  // If empty, the one that it joined before.
  std::string token;   // Likewise.
  // Adds to what it declared before. Naming a server starts afresh.
  std::function<Result<>(NodeDeclaration&)> declare;
  // The server refused it before it had ever joined, and trying again won't help.
  std::function<void(const Error&)> on_refused;
};

// One node. It works on the loop that it is given, which must not run again once the agent is gone.
// Its tasks go on without it.
class Agent {
 public:
  [[nodiscard]] static Result<Agent> start(net::Loop& loop, Options options);
  Agent(Agent&&) noexcept;
  ~Agent();

 private:
  class Parts;
  explicit Agent(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace muster::agent
