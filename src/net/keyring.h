#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "net/crypto.h"

struct ssl_ctx_st;

namespace muster::net {

// The certificates that a server answers with. muster's own clients ask for the one that they pin, by a
// made-up server name. Any other client gets the site's, if there is one.
class Keyring {
 public:
  Keyring();
  ~Keyring();

  // Connections that are open go on as they are. A client that pins without asking gets the first.
  // An error changes nothing.
  [[nodiscard]] Result<> load(const std::vector<Certificate>& pinned, const std::optional<Certificate>& site);
  // It must outlive each handshake that is made from the context.
  void serve(ssl_ctx_st* context) const;

  [[nodiscard]] static std::string server_name_for(std::string_view pin);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace muster::net
