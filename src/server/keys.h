#pragma once

#include <cstdint>
#include <string>

#include "model/error.h"
#include "net/crypto.h"
#include "store/store.h"

namespace muster::server {

// What makes this cluster itself. Made once and kept in the store, so one file is a whole backup.
struct Keys {
  std::string cluster;
  std::string join_secret;  // Signs the join tokens,
  std::string job_key;      // and those of jobs.
  net::Certificate certificate;
  std::string pin;
  net::Certificate previous;  // Still served to those who pin it,
  Instant previous_until;     // until then.
  std::int64_t epoch = 0;
};

[[nodiscard]] Result<Keys> load_keys(store::Store& store, std::int64_t epoch);

// With a new certificate.
[[nodiscard]] Result<Keys> rotated(Keys keys, Instant previous_until);
void save_certificates(const Keys& keys, store::Settings& settings);

}  // namespace muster::server
