#include "server/single_sign_on.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "os/clock.h"
#include "os/log.h"

namespace muster::server {
namespace {

constexpr Duration kFreshKeys = 5min;
constexpr Duration kUsableKeys = 1h;  // So long may a key that was withdrawn still be taken.
constexpr std::size_t kMostWaiters = 1000;

std::unexpected<Error> not_configured() {
  return fail(ErrorCode::kUnauthenticated, "this cluster has no single sign-on",
              "`muster token create` on the server's machine makes a token");
}

}  // namespace

void SingleSignOn::verify(std::string_view token, Done done) {
  Result<protocol::Jwt> jwt = config() ? protocol::parse_jwt(token) : not_configured();
  if (!jwt) {
    done(std::unexpected(jwt.error()));
  } else if (has_keys_younger_than(kUsableKeys) && protocol::is_signed_by_any(*jwt, keys_)) {
    if (!has_keys_younger_than(kFreshKeys)) fetch_soon();
    done(protocol::check_claims(*jwt, *config(), os::now()));
  } else if (waiters_.size() >= kMostWaiters) {
    done(fail(ErrorCode::kUnavailable, "too many requests are waiting for the identity provider"));
  } else {
    waiters_.push_back({.jwt = std::move(*jwt), .done = std::move(done)});
    fetch_soon();
  }
}

bool SingleSignOn::has_keys_younger_than(Duration age) const {
  return config() && issuer_ == config()->issuer && os::now() < fetched_ + age;
}

Result<protocol::SignedIn> SingleSignOn::judge(const protocol::Jwt& jwt, const Result<>& fetched) const {
  if (!config()) return not_configured();
  if (!fetched)
    return fail(ErrorCode::kUnavailable,
                "the identity provider's keys can't be had: " + fetched.error().message,
                fetched.error().hint);
  if (!has_keys_younger_than(kUsableKeys) || !protocol::is_signed_by_any(jwt, keys_))
    return fail(ErrorCode::kUnauthenticated, "the identity token is not signed by the provider's keys");
  return protocol::check_claims(jwt, *config(), os::now());
}

void SingleSignOn::fetch_soon() {
  if (std::exchange(is_fetching_, true)) return;
  const auto take_keys = [this](const std::string& issuer, const std::string& json) -> Result<> {
    Result<std::vector<protocol::SigningKey>> keys = protocol::parse_signing_keys(json);
    MUSTER_TRY(keys);
    issuer_ = issuer;
    keys_ = std::move(*keys);
    fetched_ = os::now();
    finish_fetch({});
    return {};
  };
  pause_.after(
      std::clamp<Duration>(tried_ + 1s - os::now(), 0s, 1s), [this, take_keys, issuer = config()->issuer] {
        get(protocol::discovery_url(issuer), [this, take_keys, issuer](const std::string& json) -> Result<> {
          const Result<protocol::Provider> provider = protocol::parse_discovery(json, issuer);
          MUSTER_TRY(provider);
          get(provider->keys_url, std::bind_front(take_keys, issuer));
          return {};
        });
      });
}

void SingleSignOn::get(const std::string& url, std::function<Result<>(const std::string&)> take) {
  call_.emplace(loop_, net::WebCall::Request{.url = url, .timeout = 5s},
                [this, url, take = std::move(take)](const Result<net::HttpMessage>& answer) {
                  if (!answer) {
                    finish_fetch(std::unexpected(answer.error()));
                  } else if (answer->status != 200) {
                    finish_fetch(fail(ErrorCode::kUnavailable,
                                      fmt::format("{} answered with {}", url, answer->status)));
                  } else if (const Result<> taken = take(answer->body); !taken) {
                    finish_fetch(taken);
                  }
                });
}

void SingleSignOn::finish_fetch(const Result<>& fetched) {
  is_fetching_ = false;
  tried_ = os::now();
  if (!fetched) os::warn("the identity provider's keys can't be had: {}", to_text(fetched.error()));
  for (Waiter& waiter : std::exchange(waiters_, {})) waiter.done(judge(waiter.jwt, fetched));
}

}  // namespace muster::server
