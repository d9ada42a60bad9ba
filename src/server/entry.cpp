#include "server/entry.h"

#include <fmt/core.h>

#include "model/report_checks.h"

namespace muster::server {
namespace {

// A rented node has its own token, which the first agent to show it uses up.
Result<> check_machine(const control::Cluster& cluster, const protocol::Hello& hello, const Pass& pass) {
  const Pool* pool = cluster.policy().pool_of(hello.node);
  if (pass.is_proved || (pass.machine.empty() && (pool == nullptr || !pool->is_rented()))) return {};
  if (pass.machine.empty())
    return fail(ErrorCode::kForbidden, fmt::format("node {} belongs to pool '{}'", hello.node, pool->name),
                "give this agent another name with --name");
  const NodePtr node = cluster.find_node(hello.node);
  if (node && node->is_in(Machine::Phase::kStarting) && node->machine->id == pass.machine &&
      node->report.credential.empty())
    return {};
  return fail(ErrorCode::kForbidden,
              fmt::format("this token is not for node {}, or has been used", hello.node));
}

}  // namespace

Result<> check_entry(const control::Cluster& cluster, const protocol::Hello& hello, const Pass& pass,
                     bool is_name_connected) {
  MUSTER_TRY(validate_name("node", hello.node));
  MUSTER_TRY(validate(hello.report));
  const NodePtr node = cluster.find_node(hello.node);
  const bool has_its_credential = node && node->report.credential == hello.report.credential;
  if ((!pass.claim.name.empty() && pass.claim.name != hello.node) || (pass.is_proved && !has_its_credential))
    return fail(ErrorCode::kForbidden, fmt::format("this agent can't speak for node {}", hello.node));
  MUSTER_TRY(check_machine(cluster, hello, pass));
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
