#pragma once

#include <functional>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "format/api_security.h"
#include "net/web.h"
#include "protocol/openid.h"
#include "server/engine.h"

namespace muster::server {

// Checks the identity provider's tokens. It fetches the provider's keys when it needs them, and again when
// they are old or don't fit a token, but never more than once a second.
class SingleSignOn {
 public:
  using Done = std::move_only_function<void(const Result<protocol::SignedIn>&)>;

  SingleSignOn(net::Loop& loop, const Engine& engine) : loop_(loop), engine_(engine), pause_(loop) {}

  // May call back at once. After a success, the configuration has `sso`.
  void verify(std::string_view token, Done done);
  // The two ends of the authorization code flow: where a browser goes, and whose code it has come back with.
  void locate(std::move_only_function<void(const Result<api::BrowserSignIn>&)> done);
  void redeem(const api::SessionRequest& request, Done done);

 private:
  using Waiter = std::move_only_function<void(const Result<>& fetched)>;

  [[nodiscard]] const std::optional<Sso>& config() const { return engine_.cluster().config().security.sso; }
  [[nodiscard]] bool has_keys_younger_than(Duration age) const;
  [[nodiscard]] Result<protocol::SignedIn> judge(const protocol::Jwt& jwt, const Result<>& fetched) const;
  void after_a_fetch(Waiter waiter);
  // The provider is then known, unless it is given an error.
  void once_known(Waiter waiter);
  void exchange(const std::string& form, Done done);
  void fetch_soon();
  void get(const std::string& url, std::function<Result<>(const std::string&)> take);
  void finish_fetch(const Result<>& fetched);

  net::Loop& loop_;
  const Engine& engine_;
  std::string issuer_;  // Of the keys.
  protocol::Provider provider_;
  std::vector<protocol::SigningKey> keys_;
  Instant fetched_;
  Instant tried_;
  bool is_fetching_ = false;
  std::vector<Waiter> waiters_;
  net::Timer pause_;
  std::optional<net::WebCall> call_;
  std::list<std::optional<net::WebCall>> exchanges_;
};

}  // namespace muster::server
