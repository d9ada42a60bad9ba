#include "server/migrating.h"

#include "os/log.h"
#include "os/process.h"
#include "store/transfer.h"

namespace muster::server {

Result<store::Store> open_store(const std::string& location, const std::string& state) {
  if (os::variable("MUSTER_NO_BACKUP").empty()) {
    const Result<std::optional<std::string>> file = store::back_up_before_migrating(location, state);
    MUSTER_TRY(file);
    if (*file) os::warn("migrating the store; '{}' has it as it was, for the earlier muster", **file);
  }
  return store::Store::open_for_writing(location);
}

}  // namespace muster::server
