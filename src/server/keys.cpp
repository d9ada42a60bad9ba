#include "server/keys.h"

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
  return Keys{.cluster = settings["cluster"],
              .join_secret = settings["join_secret"],
              .job_key = settings["job_key"],
              .certificate = certificate,
              .pin = net::pin_of(certificate),
              .epoch = epoch};
}

}  // namespace muster::server
