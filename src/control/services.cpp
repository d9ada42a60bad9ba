#include "control/services.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "control/own_names.h"
#include "control/submission.h"
#include "model/text.h"

namespace muster::control {
namespace {

Service& edit(State& state, const std::string& name) {
  state.workflows.changed_services.insert(name);
  state.workflows.services_to_tend.insert(name);
  return state.workflows.services[name];
}

Result<const Service*> find(const State& state, const std::string& name) {
  const auto found = state.workflows.services.find(name);
  if (found != state.workflows.services.end() && !found->second.is_deleted) return &found->second;
  return fail(ErrorCode::kNotFound, "there is no service " + in_quotes(name),
              "`muster service list` names them");
}

void make_latest(Service& service, Revision revision) {
  if (service.latest.is_proven) service.previous = std::move(service.latest);
  service.latest = std::move(revision);
  if (service.previous && service.previous->number == service.latest.number) service.previous.reset();
  if (const std::optional<Autoscale>& rule = service.latest.spec.autoscale)
    service.wanted = std::clamp(service.wanted, rule->least, rule->most);
  service.halted.clear();
  service.failures = 0;
  service.last_failure.clear();
  service.retry_at.reset();
}

}  // namespace

Result<> apply_service(State& state, ServiceSpec spec, const Sponsor& owner) {
  spec.replica.ports = std::max(spec.replica.ports.value_or(1), 1);
  MUSTER_TRY(validate(spec));
  const std::string name = spec.replica.name;
  MUSTER_TRY(
      check_may_have_name(state.workflows.services, name, owner.user, "service", limits::kServicesOfAUser));
  Submission trial{.spec = spec.replica, .owner = owner.user};
  MUSTER_TRY(check_submission(state, trial));
  spec.replica.queue = trial.spec.queue;

  Service& service = edit(state, name);
  if (service.revisions == 0 || service.is_deleted) {
    service = {.name = name,
               .created = state.now,
               .revisions = service.revisions,
               .wanted = 1,
               .replicas = std::move(service.replicas)};
  }
  service.owner = owner;
  service.wanted = spec.replicas.value_or(service.wanted);
  make_latest(service, {.number = ++service.revisions, .spec = std::move(spec)});
  return {};
}

Result<> scale_service(State& state, const std::string& name, int replicas) {
  const Result<const Service*> service = find(state, name);
  MUSTER_TRY(service);
  const std::optional<Autoscale>& rule = (*service)->active().spec.autoscale;
  const int least = rule ? rule->least : 0;
  const int most = rule ? rule->most : limits::kReplicas;
  if (replicas < least || replicas > most) {
    return fail(ErrorCode::kInvalid,
                fmt::format("service '{}' can have from {} to {} replicas", name, least, most),
                rule ? "change its `autoscale`, and apply it again" : "");
  }
  edit(state, name).wanted = replicas;
  return {};
}

Result<> roll_back_service(State& state, const std::string& name) {
  const Result<const Service*> service = find(state, name);
  MUSTER_TRY(service);
  if (!(*service)->previous)
    return fail(ErrorCode::kConflict,
                fmt::format("service '{}' has no earlier revision that has served", name));
  make_latest(edit(state, name), *(*service)->previous);
  return {};
}

Result<> delete_service(State& state, const std::string& name) {
  if (!state.workflows.services.contains(name)) return std::unexpected(find(state, name).error());
  Service& service = edit(state, name);
  service.is_deleted = true;
  service.wanted = 0;
  return {};
}

void note_readiness(State& state, const TaskId& task, Readiness found) {
  const Job* job = state.jobs.find(task.job);
  if (job == nullptr || !state.workflows.services.contains(job->spec->part_of.service)) return;
  std::vector<Replica>& replicas = edit(state, job->spec->part_of.service).replicas;
  const auto replica = std::ranges::find(replicas, task.job, &Replica::job);
  if (replica == replicas.end() || replica->attempt != task.attempt) return;
  if (std::exchange(replica->is_ready, found.is_ready) != found.is_ready) replica->since = state.now;
  replica->was_ready |= found.is_ready;
  replica->trouble = std::move(found.trouble);
}

// Up at once, and down only to the most that was needed in a whole cool-down.
void note_load(State& state, const std::string& name, double of_a_replica) {
  constexpr double kTolerance = 0.1;
  if (!find(state, name)) return;
  Service& service = state.workflows.services.at(name);
  const std::optional<Autoscale>& rule = service.active().spec.autoscale;
  if (!rule) return;
  service.load = of_a_replica;

  const double exact = of_a_replica *
                       static_cast<double>(std::ranges::count_if(service.replicas, &Replica::serves)) /
                       rule->target;
  const bool is_near = std::abs(exact - service.wanted) <= kTolerance * service.wanted;
  int needed = is_near ? service.wanted
                       : static_cast<int>(std::clamp<double>(std::ceil(exact), rule->least, rule->most));
  if (needed < service.wanted) {
    service.most_needed = service.low_since ? std::max(service.most_needed, needed) : needed;
    service.low_since = service.low_since.value_or(state.now);
    if (state.now < *service.low_since + rule->cooldown) return;
    needed = service.most_needed;
  }
  service.low_since.reset();
  if (needed != service.wanted) edit(state, name).wanted = needed;
}

}  // namespace muster::control
