// The part of Cluster that is about services, pipelines and schedules.
#include "control/cluster.h"
#include "control/pipelines.h"
#include "control/schedules.h"
#include "control/services.h"
#include "control/turn.h"

namespace muster::control {

Result<> Cluster::apply_service(ServiceSpec spec, const Sponsor& owner, Instant now) {
  const Turn turn(*state_, now);
  return control::apply_service(*state_, std::move(spec), owner);
}

Result<> Cluster::scale_service(const std::string& name, int replicas, Instant now) {
  const Turn turn(*state_, now);
  return control::scale_service(*state_, name, replicas);
}

Result<> Cluster::roll_back_service(const std::string& name, Instant now) {
  const Turn turn(*state_, now);
  return control::roll_back_service(*state_, name);
}

Result<> Cluster::delete_service(const std::string& name, Instant now) {
  const Turn turn(*state_, now);
  return control::delete_service(*state_, name);
}

void Cluster::note_readiness(const TaskId& task, Readiness found, Instant now) {
  const Turn turn(*state_, now);
  control::note_readiness(*state_, task, std::move(found));
}

void Cluster::note_load(const std::string& service, double of_a_replica, Instant now) {
  const Turn turn(*state_, now);
  control::note_load(*state_, service, of_a_replica);
}

Result<JobId> Cluster::submit_pipeline(PipelineSpec spec, const User& owner, Instant now) {
  const Turn turn(*state_, now);
  return control::submit_pipeline(
      *state_, {.owner = owner, .spec = std::make_shared<const PipelineSpec>(std::move(spec))});
}

void Cluster::cancel_pipeline(JobId id, const User& by, Instant now) {
  const Turn turn(*state_, now);
  control::cancel_pipeline(*state_, id, "cancelled by " + by.name + ", with its pipeline", by.uid);
}

Result<> Cluster::rerun_pipeline(const Pipeline& stored, Instant now) {
  const Turn turn(*state_, now);
  return control::rerun_pipeline(*state_, stored);
}

void Cluster::retire_pipeline(JobId id) {
  WorkflowBook& book = state_->workflows;
  const auto run = book.pipelines.find(id);
  if (run != book.pipelines.end() && run->second.record.end && !book.changed_pipelines.contains(id))
    book.pipelines.erase(run);
}

Result<> Cluster::apply_schedule(CronSchedule schedule, const ZoneOffset& zone, Instant now) {
  const Turn turn(*state_, now);
  return control::apply_schedule(*state_, std::move(schedule), zone);
}

Result<> Cluster::pause_schedule(const std::string& name, bool paused, const ZoneOffset& zone, Instant now) {
  const Turn turn(*state_, now);
  return control::pause_schedule(*state_, name, paused, zone);
}

Result<> Cluster::delete_schedule(const std::string& name, Instant now) {
  const Turn turn(*state_, now);
  return control::delete_schedule(*state_, name);
}

void Cluster::take_turn(const std::string& schedule, const ZoneOffset& zone, Instant now) {
  const Turn turn(*state_, now);
  control::take_turn(*state_, schedule, zone);
}

const WorkflowBook& Cluster::workflows() const { return state_->workflows; }

}  // namespace muster::control
