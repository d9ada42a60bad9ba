#include "server/keys.h"

#include <utility>

#include "format/units.h"
#include "os/random.h"

namespace muster::server {

Result<Keys> load_keys(store::Store& store, std::int64_t epoch) {
  Result<store::Settings> stored = store.settings();
  MUSTER_TRY(stored);
  store::Settings& settings = *stored;

  const bool is_new = !settings.contains("cluster");
  if (is_new) {
    const Result<net::Certificate> made = net::make_certificate();
    MUSTER_TRY(made);
    settings.insert({{"cluster", os::random_hex(8)},
                     {"join_secret", os::random_hex(16)},
                     {"job_key", os::random_hex(32)},
                     {"certificate", made->pem},
                     {"certificate_key", made->key_pem}});
    MUSTER_TRY(store.save(settings));
  }

  const net::Certificate certificate{.pem = settings["certificate"], .key_pem = settings["certificate_key"]};
  return Keys{
      .cluster = settings["cluster"],
      .join_secret = settings["join_secret"],
      .job_key = settings["job_key"],
      .certificate = certificate,
      .pin = net::pin_of(certificate),
      .previous = {.pem = settings["previous_certificate"], .key_pem = settings["previous_certificate_key"]},
      .previous_until =
          Instant{Duration{format::parse_integer(settings["previous_until"], 0, INT64_MAX).value_or(0)}},
      .epoch = epoch};
}

Result<Keys> rotated(Keys keys, Instant previous_until) {
  Result<net::Certificate> made = net::make_certificate();
  MUSTER_TRY(made);
  keys.previous = std::exchange(keys.certificate, std::move(*made));
  keys.previous_until = previous_until;
  keys.pin = net::pin_of(keys.certificate);
  return keys;
}

void save_certificates(const Keys& keys, store::Settings& settings) {
  settings["certificate"] = keys.certificate.pem;
  settings["certificate_key"] = keys.certificate.key_pem;
  settings["previous_certificate"] = keys.previous.pem;
  settings["previous_certificate_key"] = keys.previous.key_pem;
  settings["previous_until"] = std::to_string(keys.previous_until.time_since_epoch().count());
}

}  // namespace muster::server
