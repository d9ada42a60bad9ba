#include "kube/credentials.h"

#include <fmt/core.h>

#include "format/units.h"
#include "kube/json.h"
#include "net/jws.h"
#include "os/clock.h"
#include "os/process.h"

namespace muster::kube {
namespace {

constexpr Duration kFilesGoodFor = 1min;
// However soon they expire, and however often they are refused.
constexpr Duration kLeastBetweenRenewals = 1s;

}  // namespace

bool Credentials::are_good() const { return os::now() < good_until_; }

void Credentials::doubt() { good_until_ = std::min(good_until_, taken_ + kLeastBetweenRenewals); }

Result<> Credentials::take(std::string_view token, net::Certificate own, Instant good_until) {
  const Result<std::string> authorities = access_.authority.read();
  MUSTER_TRY(authorities);
  if (std::string all = *authorities + own.pem + own.key_pem;
      access_.is_tls && (!trust_ || all != certificates_)) {
    const auto trust = net::Trust::make({.authorities = *authorities,
                                         .server_name = access_.server_name,
                                         .checks_nothing = access_.checks_nothing,
                                         .own = std::move(own)});
    MUSTER_TRY(trust);
    trust_ = *trust;
    certificates_ = std::move(all);
  }
  token_ = format::trimmed(format::plain_text(token));
  taken_ = os::now();
  good_until_ = std::max(good_until, taken_ + kLeastBetweenRenewals);
  return {};
}

Result<> Credentials::read_files() {
  const Result<std::string> token = access_.token.read();
  const Result<std::string> certificate = access_.certificate.read();
  const Result<std::string> key = access_.key.read();
  for (const Result<std::string>* each : {&token, &certificate, &key}) MUSTER_TRY(*each);
  return take(*token, {.pem = *certificate, .key_pem = *key}, os::now() + kFilesGoodFor);
}

net::Script::Call Credentials::call_of_plugin() const {
  constexpr std::size_t kLongestAnswer = std::size_t{1} << 20;
  const Plugin& plugin = *access_.plugin;
  std::string cluster;
  if (plugin.wants_cluster_info) {
    cluster = fmt::format(R"(,"cluster":{{"server":{},"certificate-authority-data":"{}"}})",
                          quoted(access_.url), net::to_base64(access_.authority.read().value_or("")));
  }
  Environment env = plugin.env;
  env["KUBERNETES_EXEC_INFO"] =
      fmt::format(R"({{"apiVersion":{},"kind":"ExecCredential","spec":{{"interactive":false{}}}}})",
                  quoted(plugin.api_version), cluster);
  env.merge(os::environment());
  return {.words = plugin.words, .env = std::move(env), .timeout = 1min, .longest_answer = kLongestAnswer};
}

Result<> Credentials::take_from_plugin(const net::Script::Outcome& outcome) {
  const Plugin& plugin = *access_.plugin;
  const auto failure = [&](std::string_view how) {
    return fail(ErrorCode::kUnauthenticated, fmt::format("the exec plugin {} {}", plugin.words.front(), how),
                plugin.install_hint);
  };
  if (!outcome.succeeded) return failure("failed: " + outcome.text);
  const format::Value answer = format::parse_json(outcome.answer).value_or(format::Value{});
  const Json status = Json(answer)["status"];
  net::Certificate own{.pem = status["clientCertificateData"].text(),
                       .key_pem = status["clientKeyData"].text()};
  if (status["token"].text().empty() && own.pem.empty())
    return failure("gave no ExecCredential with a token or a certificate");
  const std::optional<Instant> expiry = status["expirationTimestamp"].time();
  return take(status["token"].text(), std::move(own), expiry ? *expiry - 10s : Instant::max());
}

void Credentials::renew(std::move_only_function<void(const Result<>&)> done) {
  if (!access_.plugin) {
    done(read_files());
    return;
  }
  plugin_.emplace(loop_, call_of_plugin(),
                  [this, done = std::move(done)](const net::Script::Outcome& outcome) mutable {
                    done(take_from_plugin(outcome));
                  });
}

}  // namespace muster::kube
