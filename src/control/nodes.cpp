#include "control/nodes.h"

#include <fmt/core.h>

#include <memory>
#include <utility>

#include "control/absence.h"
#include "control/attempts.h"
#include "control/fetches.h"
#include "control/gpu_faults.h"
#include "control/machines.h"
#include "control/upkeep.h"
#include "model/text.h"

namespace muster::control {
namespace {

std::vector<std::string> warnings_about(const Config& config, const Node& node) {
  std::vector<std::string> warnings = node.report.warnings;
  for (const std::string& level : config.topology) {
    if (!node.labels.contains(level))
      warnings.push_back(fmt::format("it has no label '{0}', and so is a {0} of its own", level));
  }
  for (const std::string& uuid : node.report.health.missing_gpus)
    warnings.push_back(fmt::format("the driver no longer lists {}; `muster node clear` accepts that", uuid));
  if (node.report.is_before(NodeReport::kStaging))
    warnings.emplace_back("its agent is too old for inputs, outputs, code, services and `muster forward`");
  if (node.report.is_before(NodeReport::kConfining))
    warnings.emplace_back(
        "its agent is of an earlier release, and has no checks, hooks, isolation, containers, secrets or "
        "credential of its own");
  if (!node.mig_fault.empty())
    warnings.push_back("it makes no MIG instances until `muster node resume`: " + node.mig_fault);
  for (const FailedCheck& check : node.drain ? std::span<const FailedCheck>() : node.report.health.failing) {
    const bool is_waived = std::ranges::count(node.waived, check.name) > 0;
    warnings.push_back(fmt::format(
        "check '{}' fails, but {}", check.name,
        is_waived ? "an administrator has resumed it" : "max_drained lets no more nodes be drained"));
  }
  const Hardware& hardware = node.hardware;
  for (int index = 0; index < std::ssize(hardware.cards); ++index) {
    if (hardware.cards[index].fault.empty() && !hardware.working_gpus().contains(index))
      warnings.push_back(fmt::format(
          "no job gets GPU {}: it is in MIG mode, with no instances and without `mig: true`", index));
  }
  return warnings;
}

// The GPUs that a pool declares only say what to expect. Jobs get the real ones, under the declared name.
Hardware hardware_of(const Node& node, const NodeDeclaration& declared) {
  if (!node.machine || node.machine->id == node.name || !declared.gpus || node.report.hardware.cards.empty())
    return as_declared(node.report.hardware, declared);
  NodeDeclaration but_for_gpus = declared;
  but_for_gpus.gpus.reset();
  Hardware hardware = as_declared(node.report.hardware, but_for_gpus);
  hardware.gpu_type = declared.gpus->type;
  return hardware;
}

// Fills in what follows from the agent's report and the configuration.
void derive(const State& state, Node& node) {
  static const NodeDeclaration kNothing;
  const auto entry = state.declared.find(node.name);
  const NodeDeclaration& declared = entry == state.declared.end() ? kNothing : *entry->second;
  const NodeReport& report = node.report;

  settle_machine(state, node);
  node.hardware = hardware_of(node, declared);
  node.hardware.mig &= node.mig_fault.empty();
  node.labels = declared.labels;
  if (const auto imported = state.config().imported_labels.find(node.name);
      imported != state.config().imported_labels.end())
    node.labels.insert(imported->second.begin(), imported->second.end());
  if (node.machine) node.labels.emplace("pool", node.machine->pool);
  node.labels.insert(report.labels.begin(), report.labels.end());
  std::set<std::string> taints(declared.taints.begin(), declared.taints.end());
  taints.insert(report.taints.begin(), report.taints.end());
  node.taints.assign(taints.begin(), taints.end());
  node.pins_cpus = declared.pin_cpus.value_or(true) && node.hardware.cpus <= report.pinnable;
  if (report.health.cleared < node.cleared) node.report.health.gpus.clear();
  node.ailing_gpus = report.health.gpus_at_least(GpuGrade::kDegrading) & node.hardware.working_gpus();
  if (report.is_cordoned && !node.drain)
    node.drain = Drain{
        .reason = "it is cordoned", .by = "Kubernetes", .since = state.now, .cause = Drain::Cause::kCordon};
  if (!report.is_cordoned && node.drain && node.drain->cause == Drain::Cause::kCordon) node.drain.reset();
  node.warnings = warnings_about(state.config(), node);
  node.address = declared.address.empty() ? report.declared_address : declared.address;
  if (!node.address.empty() || node.hardware.runs_pods) return;

  const std::string& interface = state.config().interface;
  const auto chosen = report.interfaces.find(interface);
  node.address = chosen == report.interfaces.end() ? report.address : chosen->second;
  if (!interface.empty() && chosen == report.interfaces.end() && !report.agent_id.empty()) {
    node.warnings.push_back(
        fmt::format("it has no address on the interface {}, so MASTER_ADDR is {}", interface, node.address));
  }
}

void erase_node(State& state, const std::string& name) {
  await_node(state, name, std::nullopt);
  strike_off_rolls(state, name);
  state.scheduler.remove_node(name);
  state.scheduler.set_cached(name, {});
  state.changed_nodes.insert(name);
  state.check_bookings = true;
  state.nodes.erase(name);
}

// Those that it may have missed.
void repeat_orders(State& state, const std::string& name, const TaskId& task) {
  const Job& job = state.job(task.job);
  if (job.attempts.back().retimed)
    state.effects.push_back({.node = name, .task = task, .order = RetimeTask{}});
  for (const Step& step : job.attempts.back().steps) {
    if (!step.cancelled || std::ranges::count(step.parts, task.rank, &StepPart::rank) == 0) continue;
    const SignalOrder stop{
        .signal = job.spec->stop_signal, .step = step.number, .grace = job.spec->stop_grace()};
    state.effects.push_back({.node = name, .task = task, .order = stop});
  }
}

// Settles a task that the cluster placed on a node whose agent has just connected.
void resync(State& state, const std::string& name, const TaskId& task, bool agent_has_it,
            bool node_restarted) {
  const std::optional<Stop> stop = state.job(task.job).attempts.back().stop;
  if (agent_has_it) {
    if (stop) state.effects.push_back({.node = name, .task = task, .order = order_for(*stop)});
  } else if (node_restarted) {
    end_task(state, task,
             {.cause = Ending::kLost, .at = state.now, .message = fmt::format("node {} restarted", name)});
  } else if (stop) {
    end_task(state, task,
             {.cause = Ending::kStopped, .at = state.now, .message = "was stopped before it started"});
  } else {
    // An agent keeps every task until its end is on record, so this one never arrived.
    state.effects.push_back({.node = name, .task = task, .order = StartTask{}});
  }
  if (!stop && is_live(state, name, task)) repeat_orders(state, name, task);
}

}  // namespace

void amend(State& state, Node node) {
  derive(state, node);
  NodeState& slot = state.nodes[node.name];
  slot.node = std::make_shared<const Node>(std::move(node));
  state.changed_nodes.insert(slot.node->name);
  if (slot.node->machine) state.pools.review.stir();
  enrol(state, *slot.node);
}

void put(State& state, Node node) {
  const NodeState& slot = state.nodes[node.name];
  amend(state, std::move(node));
  state.scheduler.set_node(slot.node, absence_of(state, slot));
  state.check_bookings = true;
  state.deferrals.stir();
}

void put_with_presence(State& state, Node node, Presence presence) {
  note_outage(state);
  node.presence = presence;
  node.since = state.now;
  node.is_lost &= presence == Presence::kDown;
  settle_machine(state, node);
  const bool is_missed = presence == Presence::kDown && !node.is_lost && !node.is_in(Machine::Phase::kOff) &&
                         !node.is_in(Machine::Phase::kStarting);
  await_node(state, node.name, is_missed ? std::optional(first_check(state)) : std::nullopt);
  put(state, std::move(node));
}

void restore_node(State& state, Node node) { put_with_presence(state, std::move(node), Presence::kDown); }

void copy_node(State& state, const NodePtr& node) {
  NodeState& slot = state.nodes[node->name];
  slot.node = node;
  state.scheduler.set_node(node, absence_of(state, slot));
}

void index_declarations(State& state) {
  state.declared.clear();
  for (const NodeEntry& entry : state.config().nodes) {
    for (const std::string& name : entry.names.names) state.declared.emplace(name, &entry.declared);
  }
  for (const Pool& pool : state.config().pools) {
    for (const std::string& name : state.policy->nodes_of(pool)) state.declared.emplace(name, &pool.declared);
  }
}

void configure_nodes(State& state) {
  index_declarations(state);
  const auto add = [&](const std::string& name) {
    if (!state.nodes.contains(name)) restore_node(state, {.name = name});
  };
  for (const NodeEntry& entry : state.config().nodes) std::ranges::for_each(entry.names.names, add);
  for (const Pool& pool : state.config().pools) std::ranges::for_each(state.policy->nodes_of(pool), add);
  std::vector<std::string> unwanted;
  for (const auto& [name, slot] : state.nodes.in_order()) {
    put(state, *slot.node);
    state.scheduler.set_cached(name, slot.cached);
    if (slot.node->report.agent_id.empty() && !state.declared.contains(name)) unwanted.push_back(name);
  }
  for (const std::string& name : unwanted) erase_node(state, name);
}

void node_connected(State& state, const std::string& name, NodeReport report,
                    std::span<const TaskStatus> tasks) {
  Node node = state.nodes.contains(name) ? *state.nodes.at(name).node : Node{.name = name};
  const bool restarted = node.report.agent_id != report.agent_id || node.report.boot_id != report.boot_id;
  node.report = std::move(report);

  std::set<TaskId> known;
  std::set<TaskId> stale;
  for (const TaskStatus& status : tasks) {
    known.insert(status.task);
    if (status.task.is_fetch() && !status.end) adopt_fetch(state, name, status.task);
    if (status.end || status.task.is_fetch() || is_live(state, name, status.task)) continue;
    stale.insert(status.task);
    state.effects.push_back({.node = name, .task = status.task, .order = StopTask{.signal = Signal::kKill}});
  }
  put_with_presence(state, std::move(node), stale.empty() ? Presence::kUp : Presence::kRecovering);
  state.nodes.at(name).stale = std::move(stale);
  machine_joined(state, name);
  // Before the ends, of which the notice may be the cause.
  heed_notice(state, name);

  for (const TaskStatus& status : tasks) {
    if (status.end) node_reported_end(state, name, status.task, *status.end);
  }
  for (const TaskId& task : absl::btree_set<TaskId>(state.nodes.at(name).tasks)) {
    if (is_live(state, name, task)) resync(state, name, task, known.contains(task), restarted);
  }
  repeat_fetches(state, name, known);
  stop_work_on_failed_gpus(state, name);
}

void node_disconnected(State& state, const std::string& name) {
  const NodeState* slot = state.nodes.find(name);
  if (slot == nullptr || slot->node->presence == Presence::kDown) return;
  put_with_presence(state, *slot->node, Presence::kDown);
  interrupt_fetches(state, name);
}

void node_reported_end(State& state, const std::string& name, const TaskId& task, TaskEnd end) {
  NodeState& slot = state.nodes.at(name);
  state.effects.push_back({.node = name, .task = task, .order = ForgetTask{}});
  if (slot.stale.erase(task) > 0 && slot.stale.empty()) put_with_presence(state, *slot.node, Presence::kUp);
  if (!task.is_fetch() && !is_live(state, name, task)) return;

  // Otherwise the requeued job would come straight back here, and so would every other.
  if (end.cause == Ending::kNodeFault && !slot.node->drain) {
    Node node = *slot.node;
    node.drain = Drain{.reason = fmt::format("job {}: {}", to_text(task.job), end.message),
                       .by = "muster",
                       .since = state.now,
                       .cause = Drain::Cause::kFault};
    put(state, std::move(node));
  }
  if (task.is_fetch()) {
    fetch_ended(state, name, task.job, std::move(end));
    return;
  }
  if (end.cause == Ending::kMigRefused) {
    Node node = *slot.node;
    node.mig_fault = end.message;
    put(state, std::move(node));
  }
  blame_failed_gpu(*slot.node, *state.job(task.job).find_task(task), end);
  end_task(state, task, std::move(end));
}

Result<> drain(State& state, const std::string& name, std::string reason, const Actor& actor) {
  MUSTER_TRY(check_may_change(state, name, actor));
  Node node = *state.nodes.at(name).node;
  node.drain = Drain{.reason = std::move(reason),
                     .by = actor.user.name,
                     .since = node.drain ? node.drain->since : state.now};
  put(state, std::move(node));
  return {};
}

Result<> resume(State& state, const std::string& name, const Actor& actor) {
  MUSTER_TRY(check_may_change(state, name, actor));
  Node node = *state.nodes.at(name).node;
  if (node.drain && node.drain->cause == Drain::Cause::kCordon)
    return fail(ErrorCode::kConflict, fmt::format("node {} is cordoned in Kubernetes", name),
                "run `kubectl uncordon`");
  if (node.drain && node.drain->cause == Drain::Cause::kCheck) {
    node.waived.clear();
    for (const FailedCheck& check : node.report.health.failing) node.waived.push_back(check.name);
  }
  node.drain.reset();
  node.mig_fault.clear();
  node.is_revoked = false;
  node.strikes.clear();
  node.reboot.reset();
  node.chore.reset();
  put(state, std::move(node));
  return {};
}

Result<> remove_node(State& state, const std::string& name, const Actor& actor) {
  MUSTER_TRY(check_may_change(state, name, actor));
  const NodeState& slot = state.nodes.at(name);
  if (slot.node->hardware.runs_pods && !slot.node->is_lost) {
    return fail(ErrorCode::kConflict, fmt::format("node {} belongs to Kubernetes", name),
                "run `kubectl delete node`, or if that cluster is gone `muster node lost` first");
  }
  if (const Pool* pool = state.policy->pool_of(name); pool != nullptr && pool->is_rented()) {
    return fail(ErrorCode::kConflict, fmt::format("node {} belongs to pool '{}'", name, pool->name),
                "drain it to be rid of its machine, or lower the pool's max_nodes");
  }
  if (state.declared.contains(name)) {
    return fail(ErrorCode::kConflict, fmt::format("node {} is listed in the configuration", name),
                "take it out there and run `muster config reload` first");
  }
  if (slot.node->presence != Presence::kDown) {
    return fail(ErrorCode::kConflict, fmt::format("node {} is connected", name),
                "drain it and stop its agent first");
  }
  if (!slot.tasks.empty()) {
    return fail(ErrorCode::kConflict,
                fmt::format("node {} still holds job {}", name, to_text(slot.tasks.begin()->job)),
                fmt::format("its jobs are requeued once it has been down for {}, or by `muster node lost`",
                            to_text(state.config().node_grace)));
  }
  erase_node(state, name);
  return {};
}

Result<> check_may_change(const State& state, const std::string& name, const Actor& actor) {
  if (!actor.admin) {
    return fail(ErrorCode::kForbidden, "only an operator or an administrator may change a node",
                "run this as root on the server, or as a user listed under `admins`");
  }
  return check_exists(state, name);
}

Result<> check_exists(const State& state, const std::string& name) {
  if (state.nodes.contains(name)) return {};
  std::vector<std::string> names;
  names.reserve(state.nodes.in_order().size());
  for (const auto& [known, slot] : state.nodes.in_order()) names.push_back(known);
  return fail(ErrorCode::kNotFound, "there is no node " + in_quotes(name), suggest(name, names));
}

}  // namespace muster::control
