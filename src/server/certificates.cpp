#include "server/certificates.h"

#include <fmt/core.h>

#include <algorithm>

#include "format/value.h"
#include "os/clock.h"
#include "os/files.h"

namespace muster::server {

Result<std::optional<net::Certificate>> read_site_certificate(const std::optional<TlsFiles>& files) {
  if (!files) return std::nullopt;
  const Result<std::string> pem = os::read_file(files->certificate);
  MUSTER_TRY(pem);
  const Result<std::string> key = os::read_file(files->key);
  MUSTER_TRY(key);
  net::Certificate site{.pem = format::plain_text(*pem), .key_pem = format::plain_text(*key)};
  if (const Result<> usable = net::Keyring().load({}, site); !usable) {
    return fail(ErrorCode::kInvalid, fmt::format("tls: of '{}' and '{}', {}", files->certificate, files->key,
                                                 usable.error().message));
  }
  return site;
}

Result<> Certificates::serve(std::optional<net::Certificate> site) {
  std::vector<net::Certificate> pinned{keys_.certificate};
  // First, since a muster too old to ask for a pin has the old one.
  if (const Duration left = keys_.previous_until - os::now(); left > 0s) {
    pinned.insert(pinned.begin(), keys_.previous);
    overlap_.after(std::min<Duration>(left, 1h), [this] { std::ignore = serve(site_); });
  }
  MUSTER_TRY(keyring_->load(pinned, site));
  site_ = std::move(site);
  return {};
}

void Certificates::adopt(const Keys& next) {
  keys_.certificate = next.certificate;
  keys_.pin = next.pin;
  keys_.previous = next.previous;
  keys_.previous_until = next.previous_until;
  invariant(serve(site_).has_value(), "a certificate of our own making can be served");
}

}  // namespace muster::server
