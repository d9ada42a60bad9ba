#include "client/device_flow.h"

#include <fmt/core.h>

#include <thread>

#include "format/units.h"
#include "model/text.h"
#include "net/web.h"
#include "os/clock.h"
#include "protocol/openid.h"

namespace muster::client {
namespace {

using protocol::text_in;

Result<net::HttpMessage> ask(net::Loop& loop, const net::WebCall::Request& request) {
  Result<net::HttpMessage> answer;
  const net::WebCall call(loop, request, [&](Result<net::HttpMessage> got) {
    answer = std::move(got);
    loop.stop();
  });
  loop.run();
  if (!answer)
    answer.error().message = fmt::format("cannot reach {}: {}", request.url, answer.error().message);
  return answer;
}

// An error of OAuth's is an answer too.
Result<format::Value> post(net::Loop& loop, const std::string& url, const std::string& form) {
  const Result<net::HttpMessage> answer =
      ask(loop,
          {.url = url,
           .headers = {{"Content-Type", "application/x-www-form-urlencoded"}, {"Accept", "application/json"}},
           .body = form});
  MUSTER_TRY(answer);
  Result<format::Value> document = format::parse_json(answer->body);
  if (document) return document;
  return fail(ErrorCode::kUnavailable,
              fmt::format("{} answered with {}, and not in JSON", url, answer->status));
}

std::unexpected<Error> refusal_in(const format::Value& answer) {
  return fail(ErrorCode::kUnauthenticated,
              fmt::format("the identity provider refused: {} ({})", text_in(answer, "error_description"),
                          text_in(answer, "error")));
}

Duration seconds_in(const format::Value& answer, std::string_view key, std::int64_t usual) {
  return 1s * format::parse_integer(text_in(answer, key), 1, 86'400).value_or(usual);
}

Result<std::string> await_token(net::Loop& loop, const std::string& url, const std::string& client,
                                const format::Value& offer) {
  const std::string form = fmt::format("grant_type={}&device_code={}&{}",
                                       net::url_encode("urn:ietf:params:oauth:grant-type:device_code"),
                                       net::url_encode(text_in(offer, "device_code")), client);
  Duration pause = seconds_in(offer, "interval", 5);
  for (const Instant end = os::now() + seconds_in(offer, "expires_in", 600); os::now() < end;) {
    std::this_thread::sleep_for(pause);
    const Result<format::Value> answer = post(loop, url, form);
    const std::string error = answer ? text_in(*answer, "error") : "slow_down";
    if (error == "slow_down") pause += 5s;
    if (error == "slow_down" || error == "authorization_pending") continue;
    if (!error.empty()) return refusal_in(*answer);
    if (std::string token = text_in(*answer, "id_token"); !token.empty()) return token;
    return fail(ErrorCode::kUnauthenticated, "the identity provider gave no identity token",
                "`sso.scopes` must have openid");
  }
  return fail(ErrorCode::kUnauthenticated, "the code has expired", "run `muster login` again");
}

}  // namespace

Result<std::string> fetch_from_web(net::Loop& loop, const std::string& url) {
  Result<net::HttpMessage> answer = ask(loop, {.url = url});
  MUSTER_TRY(answer);
  if (answer->status == 200) return std::move(answer->body);
  return fail(ErrorCode::kNotFound,
              fmt::format("{} answered with {}: {}", url, answer->status, in_quotes(answer->body)));
}

Result<std::string> sign_in_by_device(net::Loop& loop, const api::SignInPlace& place,
                                      const std::function<void(std::string_view)>& tell) {
  const Result<std::string> discovery = fetch_from_web(loop, protocol::discovery_url(place.issuer));
  MUSTER_TRY(discovery);
  const Result<protocol::Provider> provider = protocol::parse_discovery(*discovery, place.issuer);
  MUSTER_TRY(provider);
  if (provider->device_url.empty())
    return fail(ErrorCode::kConflict, place.issuer + " does not offer the device flow",
                "its administrator can turn that on");

  const std::string client = "client_id=" + net::url_encode(place.client_id);
  const Result<format::Value> offer =
      post(loop, provider->device_url, client + "&scope=" + net::url_encode(joined(place.scopes, " ")));
  MUSTER_TRY(offer);
  if (offer->find("device_code") == nullptr) return refusal_in(*offer);
  // Google calls it verification_url.
  std::string page;
  for (const char* key : {"verification_uri_complete", "verification_uri", "verification_url"}) {
    if (page.empty()) page = text_in(*offer, key);
  }
  tell(fmt::format("to sign in, open {} and confirm the code {}", page, text_in(*offer, "user_code")));
  return await_token(loop, provider->token_url, client, *offer);
}

}  // namespace muster::client
