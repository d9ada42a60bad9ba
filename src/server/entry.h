#pragma once

#include "model/audit.h"
#include "protocol/messages.h"
#include "server/identity.h"

namespace muster::server {

// On what grounds an agent was let in.
struct Pass {
  NodeClaim claim;         // Empty from an earlier release.
  bool is_proved = false;  // If not, it may join.
  bool holds_a_token = false;
  std::string machine;  // If that is for one of a pool's alone.
  AuditRecord arrival;
};

// Whether that agent may be the node that it says it is. The hello has the credential that it has shown.
[[nodiscard]] Result<> check_entry(const control::Cluster& cluster, const protocol::Hello& hello,
                                   const Pass& pass, bool is_name_connected);

}  // namespace muster::server
