#pragma once

#include <optional>
#include <string>

#include "model/error.h"

namespace muster::client {

// The cluster that `muster login` has remembered.
struct Login {
  std::string server;
  std::string token;
};

[[nodiscard]] std::string login_file();
// Nothing if there is none.
[[nodiscard]] Result<std::optional<Login>> load_login();
[[nodiscard]] Result<> save_login(const Login& login);

}  // namespace muster::client
