#include "server/single_sign_on.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "model/text.h"
#include "os/clock.h"
#include "os/log.h"

namespace muster::server {
namespace {

constexpr Duration kFreshKeys = 5min;
constexpr Duration kUsableKeys = 1h;  // So long may a key that was withdrawn still be taken.
constexpr std::size_t kMostWaiters = 1000;
constexpr std::size_t kMostExchanges = 32;

std::unexpected<Error> too_busy() {
  return fail(ErrorCode::kUnavailable, "too many requests are waiting for the identity provider");
}

Result<std::string> identity_token_in(const Result<net::HttpMessage>& answer) {
  if (!answer)
    return fail(ErrorCode::kUnavailable, "the identity provider can't be reached: " + answer.error().message);
  const format::Value document = format::parse_json(answer->body).value_or(format::Value{});
  if (std::string token = protocol::text_in(document, "id_token"); !token.empty()) return token;
  return fail(
      ErrorCode::kUnauthenticated,
      fmt::format("the identity provider answered with {}, and no identity token: {}", answer->status,
                  in_quotes(protocol::text_in(document, "error_description"))),
      "it must know this page as a redirect URI of a public client, and `sso.scopes` must have openid");
}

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
  } else {
    after_a_fetch([this, jwt = std::move(*jwt), done = std::move(done)](const Result<>& fetched) mutable {
      done(judge(jwt, fetched));
    });
  }
}

void SingleSignOn::locate(std::move_only_function<void(const Result<api::BrowserSignIn>&)> done) {
  once_known([this, done = std::move(done)](const Result<>& known) mutable {
    if (!known) {
      done(std::unexpected(known.error()));
    } else if (provider_.browser_url.empty()) {
      done(fail(ErrorCode::kConflict, issuer_ + " offers browsers no way to sign in",
                "use `muster login` and `muster console`"));
    } else {
      done(api::BrowserSignIn{
          .url = provider_.browser_url, .client_id = config()->client_id, .scopes = config()->scopes});
    }
  });
}

void SingleSignOn::redeem(const api::SessionRequest& request, Done done) {
  once_known([this, request, done = std::move(done)](const Result<>& known) mutable {
    if (!known || exchanges_.size() >= kMostExchanges) {
      done(known ? too_busy() : std::unexpected(known.error()));
      return;
    }
    exchange(
        fmt::format("grant_type=authorization_code&code={}&code_verifier={}&redirect_uri={}&client_id={}",
                    net::url_encode(request.code), net::url_encode(request.code_verifier),
                    net::url_encode(request.redirect_uri), net::url_encode(config()->client_id)),
        std::move(done));
  });
}

void SingleSignOn::exchange(const std::string& form, Done done) {
  const auto place = exchanges_.emplace(exchanges_.end());
  place->emplace(loop_,
                 net::WebCall::Request{.url = provider_.token_url,
                                       .headers = {{"Content-Type", "application/x-www-form-urlencoded"},
                                                   {"Accept", "application/json"}},
                                       .body = form},
                 [this, place, done = std::move(done)](const Result<net::HttpMessage>& answer) mutable {
                   const Result<std::string> token = identity_token_in(answer);
                   token ? verify(*token, std::move(done)) : done(std::unexpected(token.error()));
                   exchanges_.erase(place);
                 });
}

void SingleSignOn::once_known(Waiter waiter) {
  if (!config() || has_keys_younger_than(kFreshKeys)) {
    waiter(config() ? Result<>() : not_configured());
    return;
  }
  after_a_fetch([this, waiter = std::move(waiter)](const Result<>& fetched) mutable {
    waiter(config() ? fetched : not_configured());
  });
}

void SingleSignOn::after_a_fetch(Waiter waiter) {
  if (waiters_.size() >= kMostWaiters) {
    waiter(too_busy());
    return;
  }
  waiters_.push_back(std::move(waiter));
  fetch_soon();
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
          provider_ = *provider;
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
  for (Waiter& waiter : std::exchange(waiters_, {})) waiter(fetched);
}

}  // namespace muster::server
