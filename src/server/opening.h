#pragma once

#include <vector>

#include "os/files.h"
#include "server/keys.h"
#include "server/server.h"
#include "store/store.h"

namespace muster::server {

// A state folder, locked and read.
struct Opened {
  os::Fd lock;
  store::Store writer;
  store::Store lookups;
  store::Store listings;
  store::Store lease;
  Keys keys;
  SavedCluster saved;
  std::vector<StoredToken> tokens;
  std::vector<StoredSecret> secrets;
  AuditHead audit_head;
};

// Takes the lead too. kUnavailable while another server has that.
[[nodiscard]] Result<Opened> open_state(const Options& options, const Config& config);

}  // namespace muster::server
