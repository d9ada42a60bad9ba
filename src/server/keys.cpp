#include "server/keys.h"

#include <algorithm>

#include "format/units.h"
#include "os/clock.h"
#include "os/random.h"

namespace muster::server {

Result<Keys> load_keys(store::Store& store) {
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

  // Tied to the clock, so that a store restored from a backup still outranks the server that went on.
  const std::int64_t seconds = os::now().time_since_epoch() / 1s;
  const std::int64_t previous = format::parse_integer(settings["epoch"], 0, INT64_MAX - 1).value_or(0);
  const std::int64_t epoch = std::max(previous + 1, seconds);
  MUSTER_TRY(store.save({{"epoch", std::to_string(epoch)}}));

  const net::Certificate certificate{.pem = settings["certificate"], .key_pem = settings["certificate_key"]};
  return Keys{.cluster = settings["cluster"],
              .join_secret = settings["join_secret"],
              .job_key = settings["job_key"],
              .certificate = certificate,
              .pin = net::pin_of(certificate),
              .epoch = epoch};
}

}  // namespace muster::server
