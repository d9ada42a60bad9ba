#include "server/entry.h"

#include <fmt/core.h>

#include "model/report_checks.h"

namespace muster::server {

Result<> check_entry(const control::Cluster& cluster, const protocol::Hello& hello, const Pass& pass,
                     bool is_name_connected) {
  MUSTER_TRY(validate_name("node", hello.node));
  MUSTER_TRY(validate(hello.report));
  const NodePtr node = cluster.find_node(hello.node);
  const bool has_its_credential = node && node->report.credential == hello.report.credential;
  if ((!pass.claim.name.empty() && pass.claim.name != hello.node) || (pass.is_proved && !has_its_credential))
    return fail(ErrorCode::kForbidden, fmt::format("this agent can't speak for node {}", hello.node));
  if (!node) return {};
  if (node->hardware.runs_pods) {
    return fail(ErrorCode::kConflict, fmt::format("node {} belongs to Kubernetes", hello.node),
                "take it out there first, or give this agent another name with --name");
  }
  if (node->is_revoked) {
    return fail(ErrorCode::kForbidden, fmt::format("node {} has been revoked", hello.node),
                "once it can be trusted again, run `muster node resume`, and give its agent a join token");
  }
  // Any job can read an agent's id off its cgroup, so that alone proves nothing.
  if (node->report.agent_id == hello.report.agent_id &&
      (has_its_credential || node->report.credential.empty()))
    return {};
  if (is_name_connected) {
    return fail(ErrorCode::kConflict, fmt::format("another agent is connected as node {}", hello.node),
                "give this one a name of its own with --name");
  }
  // Its jobs may well be running still, and this agent could neither adopt nor stop them.
  if (cluster.node(hello.node).value().tasks.empty()) return {};
  return fail(ErrorCode::kUnavailable, fmt::format("node {} has jobs that another agent started", hello.node),
              "start this one with that agent's --state, or wait until node_grace has passed");
}

}  // namespace muster::server
