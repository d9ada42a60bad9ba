#include "control/upkeep.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "control/blame.h"
#include "control/nodes.h"
#include "model/text.h"

namespace muster::control {
namespace {

using Cause = Drain::Cause;

void mark(Rolls::Names& roll, const std::string& name, bool belongs) {
  if (belongs) {
    roll.insert(name);
  } else {
    roll.erase(name);
  }
}

bool may_drain_another(const State& state) {
  return std::ssize(state.rolls.drained) <
         state.config().health.max_drained.out_of(std::ssize(state.nodes.in_order()));
}

const FailedCheck* first_failure(const Node& node) {
  const std::vector<FailedCheck>& failing = node.report.health.failing;
  const auto found = std::ranges::find_if(
      failing, [&](const FailedCheck& check) { return std::ranges::count(node.waived, check.name) == 0; });
  return found == failing.end() ? nullptr : &*found;
}

std::string text_of(const FailedCheck& check) {
  return fmt::format("check '{}' failed: {}", check.name, check.output);
}

std::optional<Drain> complaint_about(const State& state, const Node& node) {
  if (const FailedCheck* check = first_failure(node))
    return Drain{.reason = text_of(*check), .by = "muster", .since = state.now, .cause = Cause::kCheck};
  if (std::optional<std::string> why = grounds_for_quarantine(state, node))
    return Drain{.reason = std::move(*why), .by = "muster", .since = state.now, .cause = Cause::kQuarantine};
  return std::nullopt;
}

bool has_passed(const Node& node) {
  return node.presence == Presence::kUp && !node.report.health.unchecked && first_failure(node) == nullptr;
}

// Each of these rules takes one step at most, and returns whether it did.

bool end_waivers(Node& node) {
  return std::erase_if(node.waived, [&](const std::string& name) {
           return std::ranges::count(node.report.health.failing, name, &FailedCheck::name) == 0;
         }) > 0;
}

bool take_chore_result(Node& node) {
  const std::optional<ChoreResult>& result = node.report.health.last_chore;
  if (!node.chore || !result || result->ordered != node.chore->ordered) return false;
  const bool was_repair = std::exchange(node.chore, std::nullopt)->kind == Chore::Kind::kRepair;
  if (!node.drain) return true;
  if (!result->succeeded) {
    node.drain->hook =
        fmt::format("the {} hook failed: {}", was_repair ? "repair" : "reboot", result->output);
  } else if (was_repair) {
    node.drain->hook = "the repair hook has run";
    node.strikes.clear();
    if (node.drain->is_automatic()) node.drain->cause = Cause::kCheck;
  }
  return true;
}

bool drain_if_unfit(State& state, Node& node) {
  std::optional<Drain> complaint = node.drain ? std::nullopt : complaint_about(state, node);
  const bool is_spared = complaint && !may_drain_another(state);
  mark(state.rolls.spared, node.name, is_spared);
  if (!complaint || is_spared) return false;
  node.drain = std::move(complaint);
  return true;
}

bool return_if_fit(Node& node) {
  if (!node.drain || node.drain->cause != Cause::kCheck || node.chore) return false;
  if (has_passed(node)) {
    node.drain.reset();
    return true;
  }
  const FailedCheck* check = first_failure(node);
  return check != nullptr && std::exchange(node.drain->reason, text_of(*check)) != text_of(*check);
}

// Once for each time that it is drained.
bool repair(const State& state, Node& node, bool is_free) {
  if (!is_free || !node.drain || !node.drain->is_automatic() || !node.drain->hook.empty() ||
      state.config().health.repair.words.empty())
    return false;
  node.chore = Chore{.kind = Chore::Kind::kRepair, .ordered = state.now};
  node.drain->hook = "the repair hook is running";
  return true;
}

// A node that does not come back fit keeps its turn, so a bad update stops the wave.
bool go_on_rebooting(const State& state, Node& node, bool is_free) {
  if (!node.reboot || !node.reboot->has_turn) return false;
  Reboot& reboot = *node.reboot;
  if (!node.drain) {
    node.drain = Drain{.reason = reboot.reason, .by = reboot.by, .since = state.now, .cause = Cause::kReboot};
  } else if (!reboot.from_boot && is_free) {
    reboot.from_boot = node.report.boot_id;
    node.chore = Chore{.kind = Chore::Kind::kReboot, .ordered = state.now};
    node.drain->hook = "it is rebooting";
  } else if (!reboot.from_boot || reboot.from_boot == node.report.boot_id) {
    return false;
  } else if (has_passed(node)) {
    if (node.drain->cause == Cause::kReboot) node.drain.reset();
    if (node.drain) node.drain->hook = "it has rebooted";
    node.reboot.reset();
    node.chore.reset();
  } else {
    const std::string waiting = "it has rebooted, and has yet to pass its checks";
    return std::exchange(node.drain->hook, waiting) != waiting;
  }
  return true;
}

bool takes_chores(const Node& node) {
  return node.presence == Presence::kUp && !node.report.is_before(NodeReport::kConfining);
}

bool needs_tending(const Node& node) {
  return node.drain || node.reboot || node.chore || !node.report.health.failing.empty() ||
         !node.waived.empty() || !node.strikes.empty();
}

void tend(State& state, const NodeState& slot) {
  if (!needs_tending(*slot.node)) {
    state.rolls.spared.erase(slot.node->name);
    return;
  }
  Node node = *slot.node;
  const bool is_free = takes_chores(node) && slot.tasks.empty() && !node.chore;
  const bool has_changed = end_waivers(node) || take_chore_result(node) ||
                           go_on_rebooting(state, node, is_free) || drain_if_unfit(state, node) ||
                           return_if_fit(node) || repair(state, node, is_free);
  if (node.drain.has_value() != slot.node->drain.has_value()) {
    put(state, std::move(node));
  } else if (has_changed) {
    amend(state, std::move(node));
  }
}

// Of those that are up, one with the fewest jobs.
void give_next_turn(State& state) {
  const Rolls& rolls = state.rolls;
  if (rolls.to_reboot.empty() ||
      std::ssize(rolls.rebooting) >= state.nodes.at(*rolls.to_reboot.begin()).node->reboot->at_once)
    return;
  const NodeState* next = nullptr;
  for (const std::string& name : rolls.to_reboot) {
    const NodeState& slot = state.nodes.at(name);
    if (!takes_chores(*slot.node)) continue;
    if (next == nullptr || slot.tasks.size() < next->tasks.size()) next = &slot;
    if (next->tasks.empty()) break;
  }
  if (next == nullptr) return;
  Node node = *next->node;
  node.reboot->has_turn = true;
  amend(state, std::move(node));
}

}  // namespace

void enrol(State& state, const Node& node) {
  Rolls& rolls = state.rolls;
  const bool is_down = node.presence == Presence::kDown;
  const bool has_agent = !node.report.agent_id.empty() && !node.hardware.runs_pods;
  mark(rolls.connected, node.name, !is_down && !node.hardware.runs_pods);
  mark(rolls.awaited, node.name, is_down && !node.is_lost && has_agent && !node.is_at_rest());
  mark(rolls.drained, node.name, node.drain && node.drain->is_automatic());
  mark(rolls.to_reboot, node.name, node.reboot && !node.reboot->has_turn);
  mark(rolls.rebooting, node.name, node.reboot && node.reboot->has_turn);
  rolls.to_tend.insert(node.name);
}

void strike_off_rolls(State& state, const std::string& name) {
  enrol(state, {.name = name});
  state.rolls.spared.erase(name);
}

void tend_nodes(State& state) {
  Rolls& rolls = state.rolls;
  while (!rolls.to_tend.empty()) {
    if (const NodeState* slot = state.nodes.find(rolls.to_tend.extract(rolls.to_tend.begin()).value()))
      tend(state, *slot);
    if (!rolls.to_tend.empty()) continue;
    if (!rolls.spared.empty() && may_drain_another(state))
      rolls.to_tend.insert(rolls.spared.extract(rolls.spared.begin()));
    give_next_turn(state);
  }
}

Result<> order_reboots(State& state, const RebootOrder& order, const Actor& actor) {
  for (const std::string& name : order.nodes) {
    MUSTER_TRY(check_may_change(state, name, actor));
    if (state.nodes.at(name).node->hardware.runs_pods)
      return fail(ErrorCode::kConflict,
                  fmt::format("node {} belongs to Kubernetes, and has no agent to reboot it", name));
  }
  if (order.nodes.empty()) return fail(ErrorCode::kInvalid, "no node is named");
  if (order.at_once < 1) return fail(ErrorCode::kInvalid, "at_once must be at least 1");
  if (state.config().health.reboot.words.empty()) {
    return fail(ErrorCode::kConflict, "the configuration does not say how to reboot a node",
                "add a line such as `health: {reboot: systemctl reboot}`, and run `muster config reload`");
  }
  for (const std::string& name : order.nodes) {
    Node node = *state.nodes.at(name).node;
    if (node.reboot && node.reboot->has_turn) continue;
    node.reboot = Reboot{.reason = order.reason, .by = actor.user.name, .at_once = order.at_once};
    amend(state, std::move(node));
  }
  return {};
}

}  // namespace muster::control
