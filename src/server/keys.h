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
  std::string join_secret;
  std::string job_key;  // Signs the tokens of jobs.
  net::Certificate certificate;
  std::string pin;
  std::int64_t epoch = 0;
};

[[nodiscard]] Result<Keys> load_keys(store::Store& store, std::int64_t epoch);

}  // namespace muster::server
