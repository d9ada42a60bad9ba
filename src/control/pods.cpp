#include "control/pods.h"

#include <fmt/core.h>

#include <algorithm>

#include "control/absence.h"
#include "control/attempts.h"
#include "control/rebuild.h"
#include "model/limits.h"
#include "model/text.h"

namespace muster::control {
namespace {

void add_resources(const JobSpec& spec, const Config& config, Quantities& all) {
  for (const TaskGroup& group : spec.is_of_pods() ? spec.groups : std::span<const TaskGroup>()) {
    for (const auto& resource : group.resources) {
      if (!config.resources.contains(resource.first)) all.insert(resource);
    }
  }
}

bool is_on_a_node(const State& state, const std::string& resource) {
  return std::ranges::any_of(state.nodes.in_order(), [&](const auto& entry) {
    return entry.second.node->hardware.resources.contains(resource);
  });
}

}  // namespace

Quantities resources_of_pods(const std::deque<Job>& jobs, const Config& config) {
  Quantities all;
  for (const Job& job : jobs) add_resources(*job.spec, config, all);
  return all;
}

Result<> learn_resources(State& state, const JobSpec& spec) {
  Quantities wanted;
  add_resources(spec, state.config(), wanted);
  std::size_t new_ones = 0;
  for (const auto& [name, amount] : wanted) {
    if (state.policy->sample_of(name)) continue;
    if (!is_on_a_node(state, name))
      return fail(ErrorCode::kUnavailable,
                  name == kPodsResource ? "Kubernetes has no nodes" : "no node has " + name);
    ++new_ones;
  }
  if (new_ones == 0) return {};

  // Those that no live job asks for make way, but only if they must: a pod that is refused may soon ask
  // again.
  if (state.policy->node_resources().size() + new_ones <= limits::kResourceSlots) {
    const Quantities& known = state.config().kubernetes.resources;
    wanted.insert(known.begin(), known.end());
  }
  const JobTable::Snapshot jobs = state.jobs.snapshot();
  for (JobPtr job = jobs.next({}); job; job = jobs.next(job->id)) {
    if (!job->ended()) add_resources(*job->spec, state.config(), wanted);
  }
  Config config = state.config();
  config.kubernetes.resources = wanted;
  auto policy = std::make_shared<const Policy>(std::move(config));
  if (!std::ranges::all_of(wanted,
                           [&](const auto& each) { return policy->sample_of(each.first).has_value(); })) {
    return fail(
        ErrorCode::kConflict,
        fmt::format("jobs can ask for {} named resources at a time, and others have taken those: {}",
                    limits::kResourceSlots, listed(state.policy->node_resources(), limits::kResourceSlots)));
  }
  rebuild_scheduler(state, std::move(policy));
  return {};
}

// They are not stored, so this is no change to the node's record.
void set_outsiders(State& state, const std::string& node, std::vector<Outsider> outsiders) {
  NodeState& slot = state.nodes.at(node);
  if (slot.node->outsiders == outsiders) return;
  Node changed = *slot.node;
  changed.outsiders = std::move(outsiders);
  slot.node = std::make_shared<const Node>(std::move(changed));
  state.scheduler.set_node(slot.node, absence_of(state, slot));
}

void undo_start(State& state, JobId id, const std::string& why) {
  Job& job = state.edit(id);
  stop_attempt(state, id, usual_stop(job, Outcome::kRequeued));
  if (!job.cancelling) job.attempts.back().stop->outcome = Outcome::kRequeued;
  const TaskEnd end{.cause = Ending::kNotStarted, .at = state.now, .message = why};
  for (TaskId task{.job = id, .attempt = static_cast<int>(job.attempts.size())};
       const Task* placed = state.job(id).find_task(task); ++task.rank) {
    if (!placed->end) end_task(state, task, end);
  }
}

void shield(State& state, JobId id, bool is_shielded) {
  if (state.job(id).attempts.back().is_shielded == is_shielded) return;
  rehold(state, id, [&](Job& job) { job.attempts.back().is_shielded = is_shielded; });
}

void reprieve(State& state, JobId id) {
  const Job& job = state.job(id);
  const Attempt& before = job.attempts.back();
  if (!before.stop || !before.displaced || job.cancelling || !is_displacement(before.stop->outcome)) return;
  rehold(state, id, [](Job& spared) {
    Attempt& attempt = spared.attempts.back();
    attempt.stop.reset();
    attempt.displaced.reset();
    attempt.halted.reset();
    attempt.is_shielded = true;
  });
}

Result<> check_has_agents(const Job& job) {
  if (!job.spec->is_of_pods()) return {};
  return fail(ErrorCode::kConflict, fmt::format("job {} is of pods, which Kubernetes runs", to_text(job.id)),
              fmt::format("use kubectl, in the namespace {}", job.spec->pods.space));
}

}  // namespace muster::control
