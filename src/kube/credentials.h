#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "kube/access.h"
#include "net/script.h"
#include "net/trust.h"

namespace muster::kube {

// The token and the certificates in use, which may be rotated under a running server.
class Credentials {
 public:
  Credentials(net::Loop& loop, const Access& access) : loop_(loop), access_(access) {}

  [[nodiscard]] bool are_good() const;
  // The API server has refused them.
  void doubt();
  // May call back at once. One at a time.
  void renew(std::move_only_function<void(const Result<>&)> done);
  // Without running any plugin.
  [[nodiscard]] Result<> read_files();

  [[nodiscard]] const std::string& token() const { return token_; }
  // It is another one whenever a certificate has changed. Null without TLS.
  [[nodiscard]] const std::shared_ptr<const net::Trust>& trust() const { return trust_; }

 private:
  [[nodiscard]] Result<> take(std::string_view token, net::Certificate own, Instant good_until);
  [[nodiscard]] Result<> take_from_plugin(const net::Script::Outcome& outcome);
  [[nodiscard]] net::Script::Call call_of_plugin() const;

  net::Loop& loop_;
  const Access& access_;
  std::string token_;
  std::string certificates_;  // All that `trust_` was made of.
  std::shared_ptr<const net::Trust> trust_;
  Instant taken_;
  Instant good_until_;
  std::optional<net::Script> plugin_;
};

}  // namespace muster::kube
