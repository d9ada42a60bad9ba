#include "format/workflow_records.h"

#include <array>

#include "model/cron.h"

namespace muster::format {
namespace {

using namespace std::string_view_literals;

template <auto Member>
void check_job(Reader& reader, const Value& value, void* record) {
  record_of(Tag<JobSpec>{}).check(reader, value, MemberOf<Member>::step(record));
}

void check_timing(Reader& reader, const Value& value, void* record) {
  if (const Result<Cron> cron = Cron::parse(static_cast<Timing*>(record)->cron); !cron)
    reader.problem(*value.find("cron"), cron.error());
}

}  // namespace

Names names_of(Tag<Overlap>) {
  static constexpr std::array kNames{"skip"sv, "queue"sv, "replace"sv, "allow"sv};
  return kNames;
}

Names names_of(Tag<Missed>) {
  static constexpr std::array kNames{"run_once"sv, "skip"sv};
  return kNames;
}

const Record& record_of(Tag<Sponsor>) {
  using T = Sponsor;
  static const Record kRecord{
      "Sponsor", {field<&T::user>("user").as_required(), field<&T::owns_the_server>("owns_the_server")}};
  return kRecord;
}

const Record& record_of(Tag<ReadinessCheck>) {
  using T = ReadinessCheck;
  static const Record kRecord{
      "ReadinessCheck",
      {field<&T::path>("path", "Must answer a GET with 2xx; default: the port need only be open"),
       field<&T::every>("every", "Default: 2s"), field<&T::timeout>("timeout", "Default: 5s"),
       field<&T::failures>("failures", "In a row, by which it is no longer ready; default: 3"),
       field<&T::within>("within", "It has failed unless it is ready by then; default: 10m"),
       field<&T::lost_after>("lost_after",
                             "Or once it has been ready, if it is not for so long; default: 1m")}};
  return kRecord;
}

const Record& record_of(Tag<Autoscale>) {
  using T = Autoscale;
  static const Record kRecord{
      "Autoscale",
      {field<&T::least>("min", "Default: 1"), field<&T::most>("max").as_required(),
       field<&T::metric>("metric", "One of the service's own; default: the load of its GPUs, in percent"),
       field<&T::path>("path", "Of its metrics; default: /metrics"),
       field<&T::target>("target", "For each replica").as_required(),
       field<&T::cooldown>("cooldown",
                           "The load must be low for so long before a replica goes; default: 5m")}};
  return kRecord;
}

const Record& record_of(Tag<ServiceSpec>) {
  using T = ServiceSpec;
  static const Record kRecord =
      Record{
          "ServiceSpec",
          {field<&T::replicas>("replicas", "Default: as many as it has, or 1"), field<&T::ready>("ready"),
           field<&T::autoscale>("autoscale"),
           field<&T::max_surge>("max_surge", "Replicas beyond those wanted, during an update; default: 1"),
           field<&T::max_unavailable>("max_unavailable",
                                      "Replicas that may be missing, during an update; default: 0"),
           field<&T::drain>("drain", "From leaving the endpoints until a replica is stopped; default: 10s")},
          check_job<&T::replica>}
          .including(record_of(Tag<JobSpec>{}), MemberOf<&T::replica>::step);
  return kRecord;
}

const Record& record_of(Tag<Revision>) {
  using T = Revision;
  static const Record kRecord{
      "Revision", {field<&T::number>("number"), field<&T::spec>("spec"), field<&T::is_proven>("is_proven")}};
  return kRecord;
}

const Record& record_of(Tag<Replica>) {
  using T = Replica;
  static const Record kRecord{
      "StoredReplica",
      {field<&T::job>("job").as_required(), field<&T::revision>("revision"), field<&T::attempt>("attempt"),
       field<&T::is_ready>("is_ready"), field<&T::was_ready>("was_ready"), field<&T::since>("since"),
       field<&T::trouble>("trouble"), field<&T::retire_at>("retire_at")}};
  return kRecord;
}

const Record& record_of(Tag<Service>) {
  using T = Service;
  static const Record kRecord{
      "StoredService",
      {field<&T::name>("name").as_required(), field<&T::owner>("owner").as_required(),
       field<&T::created>("created"), field<&T::revisions>("revisions"), field<&T::latest>("latest"),
       field<&T::previous>("previous"), field<&T::halted>("halted"), field<&T::wanted>("wanted"),
       field<&T::replicas>("replicas"), field<&T::failures>("failures"),
       field<&T::last_failure>("last_failure"), field<&T::retry_at>("retry_at"),
       field<&T::is_deleted>("is_deleted")}};
  return kRecord;
}

const Record& record_of(Tag<PipelineJob>) {
  using T = PipelineJob;
  static const Record kRecord =
      Record{"PipelineJob",
             {field<&T::matrix>("matrix", "Its own values, if it is one of a sweep"),
              field<&T::after>("after", "Names of jobs that must complete first"),
              field<&T::after_failure>("after_failure",
                                       "It runs once these have ended, if any of them went wrong"),
              field<&T::after_any>("after_any", "It runs once these have ended, in whatever way")},
             check_job<&T::spec>}
          .including(record_of(Tag<JobSpec>{}), MemberOf<&T::spec>::step);
  return kRecord;
}

const Record& record_of(Tag<PipelineSpec>) {
  using T = PipelineSpec;
  static const Record kRecord{
      "PipelineSpec",
      {field<&T::name>("name").as_required(),
       field<&T::parameters>("parameters", "Variables of all its jobs, like the values of a matrix"),
       field<&T::env>("env", "Beneath each job's own"), field<&T::jobs>("jobs")}};
  return kRecord;
}

const Record& record_of(Tag<PipelineMember>) {
  using T = PipelineMember;
  static const Record kRecord{"PipelineMember",
                              {field<&T::job>("job"), field<&T::state>("state"),
                               field<&T::is_skipped>("is_skipped"), field<&T::runs>("runs")}};
  return kRecord;
}

const Record& record_of(Tag<Pipeline>) {
  using T = Pipeline;
  static const Record kRecord{
      "StoredPipeline",
      {field<&T::id>("id").as_required(), field<&T::name>("name"), field<&T::owner>("owner").as_required(),
       field<&T::queues>("queues"), field<&T::schedule>("schedule"), field<&T::due>("due"),
       field<&T::submit>("submit"), field<&T::end>("end"), field<&T::is_cancelled>("is_cancelled"),
       field<&T::members>("members")}};
  return kRecord;
}

const Record& record_of(Tag<Timing>) {
  using T = Timing;
  static const Record kRecord =
      Record{"Timing",
             {field<&T::cron>("cron", "Minute, hour, day, month and weekday").as_required(),
              field<&T::time_zone>("time_zone", "Such as Europe/Berlin; default: UTC"),
              field<&T::overlap>("overlap", "If the last run has not ended; default: skip"),
              field<&T::missed>("missed", "If no server was there; default: run_once")},
             check_timing};
  return kRecord;
}

const Record& record_of(Tag<CronSchedule>) {
  using T = CronSchedule;
  static const Record kRecord{
      "StoredSchedule",
      {field<&T::owner>("owner").as_required(), field<&T::timing>("timing"), field<&T::pipeline>("pipeline"),
       field<&T::next>("next"), field<&T::owed>("owed"), field<&T::last_run>("last_run"),
       field<&T::remark>("remark")}};
  return kRecord;
}

}  // namespace muster::format
