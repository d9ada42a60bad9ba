#include "control/machines.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <ranges>

#include "control/absence.h"
#include "control/attempts.h"
#include "control/nodes.h"
#include "model/text.h"

namespace muster::control {
namespace {

using Phase = Machine::Phase;

constexpr Duration kFirstBackoff = 30s;

const Node& node_of(const State& state, const std::string& name) { return *state.nodes.at(name).node; }
const Pool& pool_of(const State& state, const std::string& name) { return *state.policy->pool_of(name); }

std::vector<std::string> batch_of(const State& state, const std::string& name) {
  const std::string& batch = node_of(state, name).machine->batch;
  std::vector<std::string> members;
  std::ranges::copy_if(state.policy->nodes_of(pool_of(state, name)), std::back_inserter(members),
                       [&](const std::string& each) {
                         const Machine& machine = *node_of(state, each).machine;
                         return machine.phase == Phase::kStarting && machine.batch == batch;
                       });
  return members;
}

void stop_machine(State& state, const std::string& name, std::string why) {
  Node node = node_of(state, name);
  node.machine->phase = Phase::kStopping;
  node.machine->note = std::move(why);
  put(state, std::move(node));
}

void count_reclaim(State& state, const Pool& pool) {
  PoolHistory& history = state.pools.edit(pool.name);
  history.fade_to(state.now);
  ++history.reclaimed;
  ++history.recent_reclaims;
}

// It has gone without a notice, which in a spot pool is a reclaim all the same.
void stop_vanished_machine(State& state, const std::string& name, std::string why) {
  if (pool_of(state, name).spot && !node_of(state, name).machine->reclaim_at)
    count_reclaim(state, pool_of(state, name));
  stop_machine(state, name, std::move(why));
}

// Failures that come while it is backed off have one cause.
void back_off(State& state, const std::string& pool, std::string why) {
  PoolHistory& history = state.pools.edit(pool);
  state.pools.review.stir();
  if (history.retry_at > state.now) return;
  history.retry_at = state.now + backoff(kFirstBackoff, ++history.failures);
  history.trouble = std::move(why);
}

// A part of a gang's nodes is of no use to it.
void abandon_batch(State& state, const std::string& name, const std::string& why) {
  back_off(state, pool_of(state, name).name, why);
  for (const std::string& member : batch_of(state, name)) stop_machine(state, member, why);
}

void give_up_on_late(State& state, const Pool& pool, const std::string& name) {
  const std::vector<std::string> batch = batch_of(state, name);
  std::vector<std::string> late;
  std::ranges::copy_if(batch, std::back_inserter(late), [&](const std::string& each) {
    return node_of(state, each).presence == Presence::kDown;
  });
  const std::string why =
      fmt::format("{} did not join within {}", listed(late, 3), to_text(pool.time_to_join()));
  // One of the site's own would be the first to be tried again.
  for (const std::string& each : pool.is_rented() ? std::span<const std::string>() : late) {
    Node node = node_of(state, each);
    if (node.drain || !node.machine->created) continue;
    node.drain = Drain{.reason = why, .by = "muster", .since = state.now, .cause = Drain::Cause::kFault};
    put(state, std::move(node));
  }
  abandon_batch(state, name, why);
}

// Jobs would wait for such a node in vain, and have more of them started.
std::optional<std::string> shortcoming_of(const Node& node, const Pool& pool) {
  const Gpus promised = pool.declared.gpus.value_or(DeclaredGpus{}).count;
  if (const Gpus usable = node.hardware.usable_gpus().size(); usable < promised)
    return fmt::format("{} came with {}, but the pool declares {}", node.name,
                       counted(usable.count, "usable GPU"), promised.count);
  if (pool.is_rented() && node.taints.size() > pool.declared.taints.size())
    return fmt::format("{} came with a taint that the pool does not declare", node.name);
  return std::nullopt;
}

// Joining is not enough, or machines that then fail their checks would be replaced at full speed for ever.
void note_success(State& state, const Pool& pool, const NodeState& slot) {
  if (slot.tasks.empty()) return;
  const PoolHistory history = state.pools.history_of(pool.name);
  if (history.failures > 0 && slot.node->machine->ordered >= history.retry_at)
    state.pools.edit(pool.name).failures = 0;
}

bool is_idle(const NodeState& slot) {
  const Node& node = *slot.node;
  return node.is_in(Phase::kUp) && node.presence == Presence::kUp && slot.tasks.empty() &&
         slot.fetches.empty() && !node.chore && !node.reboot;
}

}  // namespace

void settle_machine(const State& state, Node& node) {
  const Pool* pool = state.policy->pool_of(node.name);
  if (pool == nullptr) {
    node.machine.reset();
  } else if (node.machine) {
    node.machine->pool = pool->name;
  } else if (pool->is_rented() || node.report.agent_id.empty()) {
    node.machine = Machine{.pool = pool->name};
  } else {
    node.machine = Machine{
        .pool = pool->name, .phase = Phase::kUp, .id = node.name, .ordered = state.now, .created = state.now};
  }
}

void start_machines(State& state, const Pool& pool, std::span<const std::string> nodes,
                    const std::string& why) {
  std::string batch;
  for (const std::string& name : nodes) {
    const std::int64_t number = ++state.pools.edit(pool.name).started;
    // The time tells it from one of a cluster that has since been restored from a backup.
    const std::string unique = fmt::format("m{:x}p{}n{}", state.now.time_since_epoch().count(),
                                           std::countr_zero(state.policy->bit_of(pool)), number);
    if (batch.empty()) batch = unique;
    Node node = node_of(state, name);
    node.machine = Machine{.pool = pool.name,
                           .phase = Phase::kStarting,
                           .id = pool.is_rented() ? unique : name,
                           .batch = batch,
                           .ordered = state.now,
                           .note = why};
    put_with_presence(state, std::move(node), Presence::kDown);
  }
}

void machine_joined(State& state, const std::string& name) {
  if (!node_of(state, name).is_at_rest() || node_of(state, name).is_in(Phase::kStopping)) return;
  const Pool& pool = pool_of(state, name);
  if (node_of(state, name).is_in(Phase::kOff)) {  // Someone has switched it on by hand.
    Node node = node_of(state, name);
    node.machine.reset();
    put(state, std::move(node));
    return;
  }
  machine_created(state, name);
  if (const std::optional<std::string> shortcoming = shortcoming_of(node_of(state, name), pool)) {
    abandon_batch(state, name, *shortcoming);
    return;
  }
  const std::vector<std::string> batch = batch_of(state, name);
  if (std::ranges::count(batch, Presence::kDown,
                         [&](const auto& each) { return node_of(state, each).presence; }) > 0)
    return;
  for (const std::string& member : batch) {
    Node node = node_of(state, member);
    node.machine->phase = Phase::kUp;
    node.since = state.now;
    put(state, std::move(node));
  }
  if (PoolHistory& history = state.pools.edit(pool.name); history.retry_at <= state.now)
    history.trouble.clear();
}

void heed_notice(State& state, const std::string& name) {
  const NodeState& slot = state.nodes.at(name);
  const std::optional<Instant> at = slot.node->report.health.reclaim_at;
  if (!at || !slot.node->machine || slot.node->machine->reclaim_at || slot.node->is_in(Phase::kStopping))
    return;
  count_reclaim(state, pool_of(state, name));
  const std::string why = fmt::format("its cloud was taking {} back", name);
  if (slot.node->is_in(Phase::kStarting)) {
    abandon_batch(state, name, why);
    return;
  }
  Node node = *slot.node;
  node.machine->reclaim_at = at;
  put(state, std::move(node));
  for (const TaskId& task : absl::btree_set<TaskId>(slot.tasks)) {
    if (is_live(state, name, task) && !state.job(task.job).attempts.back().stop)
      displace(state, task.job, {.claim = Claim::kSpot, .text = why});
  }
}

void machine_created(State& state, const std::string& name) {
  Node node = node_of(state, name);
  if (node.is_in(Phase::kOff) || node.machine->created) return;
  node.machine->created = state.now;
  amend(state, std::move(node));
}

void machine_gone(State& state, const std::string& name) {
  const Pool& pool = pool_of(state, name);
  if (node_of(state, name).is_in(Phase::kStarting)) {
    abandon_batch(state, name, fmt::format("its provider has lost {}, or never made it", name));
    return;
  }
  if (node_of(state, name).is_in(Phase::kUp))
    stop_vanished_machine(state, name, "its provider no longer has it");
  if (!node_of(state, name).is_in(Phase::kStopping)) return;
  node_disconnected(state, name);
  if (!state.nodes.at(name).tasks.empty()) give_up_on(state, name, pool.spot ? "was taken back" : "has gone");

  Node node = node_of(state, name);
  const double hours_on = hours(state.now - node.machine->created.value_or(state.now));
  PoolHistory& history = state.pools.edit(pool.name);
  history.fade_to(state.now);
  history.node_hours += hours_on;
  history.recent_hours += hours_on;
  history.bill += hours_on * pool.price;
  if (const std::optional<Instant> created = node.machine->created)
    state.pools.just_over.push_back(
        {.pool = pool.name, .node = name, .from = *created, .until = state.now, .price = pool.price});
  // The next rented machine is another, and nothing that was known of this one holds for it.
  if (pool.is_rented()) {
    node = {.name = name, .is_revoked = node.is_revoked};
    state.nodes.at(name).cached.clear();
    state.scheduler.set_cached(name, {});
  }
  node.machine = Machine{.pool = pool.name};
  node.is_lost = false;
  put_with_presence(state, std::move(node), Presence::kDown);
}

void provider_failed(State& state, const std::string& pool, std::span<const std::string> nodes,
                     const std::string& why) {
  back_off(state, pool, why);
  for (const std::string& name : nodes) {
    if (node_of(state, name).is_in(Phase::kStarting)) abandon_batch(state, name, why);
  }
}

void stop_spoilt_machines(State& state, const Pool& pool) {
  for (const std::string& name : state.policy->nodes_of(pool)) {
    const NodeState& slot = state.nodes.at(name);
    const Machine machine = *slot.node->machine;
    note_success(state, pool, slot);
    const bool is_closed = state.pools.is_closing && pool.is_rented() && slot.tasks.empty();
    if (is_closed && (machine.phase == Phase::kStarting || machine.phase == Phase::kUp)) {
      stop_machine(state, name, "muster is stopping");
    } else if (machine.phase == Phase::kStarting) {
      // After a restart, its agent needs a moment to find the server again.
      const Instant due = std::max(machine.ordered + pool.time_to_join(),
                                   state.started + std::min<Duration>(pool.time_to_join(), 1min));
      due <= state.now ? give_up_on_late(state, pool, name) : state.pools.review.wake_by(due);
    } else if (machine.phase == Phase::kUp && machine.reclaim_at) {
      state.pools.review.wake_by(*machine.reclaim_at);
      if (slot.tasks.empty() || machine.reclaim_at <= state.now)
        stop_machine(state, name, "its cloud is taking it back");
    } else if (machine.phase == Phase::kUp && pool.is_rented() && slot.node->is_lost) {
      stop_vanished_machine(state, name, "it was lost");
    }
  }
}

void stop_idle_machines(State& state, const Pool& pool, const std::set<std::string>& needed) {
  const std::vector<std::string>& names = state.policy->nodes_of(pool);
  std::int64_t spare = -pool.min_nodes + std::ranges::count_if(names, [&](const std::string& name) {
    return node_of(state, name).is_in(Phase::kUp) && !node_of(state, name).drain;
  });
  for (const std::string& name : names | std::views::reverse) {
    const NodeState& slot = state.nodes.at(name);
    // One of the site's own that is drained may be on for somebody to look at.
    const bool is_drained = slot.node->drain.has_value();
    if (!is_idle(slot) || (is_drained ? !pool.is_rented() : spare <= 0 || needed.contains(name))) continue;
    const bool is_unfit = is_drained && slot.node->drain->is_automatic();
    const Instant due = is_unfit ? state.now : std::max(slot.node->since, slot.last_used) + pool.idle;
    state.pools.review.wake_by(due);
    if (due > state.now) continue;
    if (is_unfit) back_off(state, pool.name, fmt::format("{} was unfit: {}", name, slot.node->drain->reason));
    stop_machine(state, name, is_unfit ? slot.node->drain->reason : "it was idle for " + to_text(pool.idle));
    spare -= is_drained ? 0 : 1;
  }
}

PoolStatus status_of(const State& state, const Pool& pool) {
  const PoolHistory history = state.pools.history_of(pool.name);
  PoolStatus status{.name = pool.name,
                    .is_rented = pool.is_rented(),
                    .spot = pool.spot,
                    .price = pool.price,
                    .min_nodes = pool.min_nodes,
                    .max_nodes = pool.most_nodes(),
                    .started = history.started,
                    .reclaimed = history.reclaimed,
                    .trouble = history.trouble,
                    .retry_at = history.retry_at > state.now ? history.retry_at : std::nullopt};
  double live_hours = 0;
  for (const std::string& name : state.policy->nodes_of(pool)) {
    const NodeState& slot = state.nodes.at(name);
    const Machine& machine = *slot.node->machine;
    status.starting += machine.phase == Phase::kStarting ? 1 : 0;
    status.up += machine.phase == Phase::kUp ? 1 : 0;
    status.stopping += machine.phase == Phase::kStopping ? 1 : 0;
    status.idle += is_idle(slot) ? 1 : 0;
    live_hours += hours(state.now - machine.created.value_or(state.now));
  }
  status.node_hours = history.node_hours + live_hours;
  status.bill = history.bill + (live_hours * pool.price);
  if (pool.spot) status.reclaims_a_day = 24 * history.reclaim_rate(live_hours, state.now);
  return status;
}

}  // namespace muster::control
