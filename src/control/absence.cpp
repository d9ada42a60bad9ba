#include "control/absence.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "control/attempts.h"
#include "control/fetches.h"
#include "control/nodes.h"
#include "model/text.h"

namespace muster::control {
namespace {

// After a restart of the server or of an agent, a node is back within seconds. Were its room not still
// reserved meanwhile, the jobs behind a large one would take the rest.
constexpr Duration kBriefAbsence = 15s;

// An agent whose server has lost power hears no goodbye, and dials again only after half a minute of silence.
constexpr Duration kTimeToFindUs = 1min;

// When most nodes are away together, the fault is likelier the server's or its network's, and their jobs are
// well. Each node then gets its whole grace from the end of that outage, up to outage_grace in all.
Instant give_up_at(const State& state, const Node& node) {
  const Config& config = state.config();
  const Instant due = std::min(std::max(node.since, state.last_outage) + config.node_grace,
                               node.since + std::max(config.node_grace, config.outage_grace));
  return node.since == state.started ? std::max(due, state.started + kTimeToFindUs) : due;
}

bool are_most_away(const State& state) {
  const std::size_t away = state.rolls.awaited.size();
  return away > 1 && away > state.rolls.connected.size();
}

}  // namespace

std::optional<sched::Absence> absence_of(const State& state, const NodeState& slot) {
  const Node& node = *slot.node;
  if (!node.drain && (node.is_at_rest() || (node.machine && node.machine->reclaim_at))) {
    return sched::Absence{.node = node.name,
                          .state = "off",
                          .since = node.since,
                          .is_brief = node.is_in(Machine::Phase::kStarting),
                          .is_rest = true};
  }
  if (node.presence != Presence::kUp && !node.is_at_rest()) {
    return sched::Absence{.node = node.name,
                          .state = node.presence == Presence::kDown ? "down" : "recovering",
                          .since = node.since,
                          .is_brief = slot.check_at && state.now < node.since + kBriefAbsence && !node.drain};
  }
  if (!node.drain) return std::nullopt;
  return sched::Absence{.node = node.name,
                        .state = node.drain->cause == Drain::Cause::kCordon ? "cordoned" : "drained",
                        .since = node.drain->since};
}

Instant first_check(const State& state) {
  return state.now + std::min(kBriefAbsence, state.config().node_grace);
}

void await_node(State& state, const std::string& name, std::optional<Instant> at) {
  const auto timer = [&](Instant when) {
    return Timer{.at = when, .kind = Timer::Kind::kNodeGrace, .name = name};
  };
  if (const auto before = std::exchange(state.nodes[name].check_at, at)) state.timers.erase(timer(*before));
  if (at) state.timers.insert(timer(*at));
}

void note_outage(State& state) {
  if (are_most_away(state)) state.last_outage = state.now;
}

bool may_be_cut_off(const State& state, const std::string& name) {
  const NodeState* slot = state.nodes.find(name);
  return slot != nullptr && slot->node->presence == Presence::kDown &&
         (slot->node->since == state.started || state.rolls.connected.empty() || are_most_away(state));
}

void check_absent_node(State& state, const std::string& name) {
  const NodeState& slot = state.nodes.at(name);
  note_outage(state);
  interrupt_fetches(state, name);  // Those that were ordered in the hope of its return.
  // Kubernetes says when its pods are gone.
  const std::optional<Instant> due =
      slot.node->hardware.runs_pods ? std::nullopt : std::optional(give_up_at(state, *slot.node));
  if (due && state.now >= *due) {
    give_up_on(state, name, "was silent for " + rounded(state.now - slot.node->since));
    return;
  }
  await_node(state, name, due);
  state.scheduler.set_node(slot.node, absence_of(state, slot));
}

void give_up_on(State& state, const std::string& name, const std::string& what_happened) {
  const NodeState& slot = state.nodes.at(name);
  await_node(state, name, std::nullopt);
  Node node = *slot.node;
  node.is_lost = true;
  put(state, std::move(node));

  const std::string message = fmt::format("node {} {}", name, what_happened);
  for (const TaskId& task : absl::btree_set<TaskId>(slot.tasks)) {
    if (!is_live(state, name, task)) continue;
    note_halt(state.edit(task.job).attempts.back(), slot.node->since);
    end_task(state, task, {.cause = Ending::kLost, .at = state.now, .message = message});
  }
}

Result<> declare_lost(State& state, const std::string& name, const Actor& actor) {
  MUSTER_TRY(check_may_change(state, name, actor));
  if (state.nodes.at(name).node->presence != Presence::kDown) {
    return fail(ErrorCode::kConflict, fmt::format("node {} is connected", name),
                "to take its jobs off it, drain it and requeue them");
  }
  give_up_on(state, name, "was declared lost by " + actor.user.name);
  return {};
}

Result<> revoke(State& state, const std::string& name, const Actor& actor) {
  MUSTER_TRY(check_may_change(state, name, actor));
  if (state.nodes.at(name).node->hardware.runs_pods)
    return fail(ErrorCode::kConflict,
                fmt::format("node {} belongs to Kubernetes, and has no credential here", name));
  node_disconnected(state, name);
  Node node = *state.nodes.at(name).node;
  node.report.credential.clear();
  node.is_revoked = true;
  node.drain = Drain{.reason = "its credential was revoked", .by = actor.user.name, .since = state.now};
  put(state, std::move(node));
  give_up_on(state, name, "was revoked by " + actor.user.name);
  return {};
}

}  // namespace muster::control
