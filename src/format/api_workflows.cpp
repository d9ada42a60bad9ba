#include "format/api_workflows.h"

#include <array>

namespace muster::format {

using namespace std::string_view_literals;

Names names_of(Tag<api::ReplicaState>) {
  static constexpr std::array kNames{"waiting"sv, "starting"sv, "ready"sv, "unready"sv, "leaving"sv};
  return kNames;
}

Names names_of(Tag<api::ServiceState>) {
  static constexpr std::array kNames{"ready"sv, "degraded"sv, "updating"sv, "halted"sv, "deleting"sv};
  return kNames;
}

const Record& record_of(Tag<api::Replica>) {
  using T = api::Replica;
  static const Record kRecord{
      "Replica",
      {field<&T::job>("job"), field<&T::revision>("revision"), field<&T::state>("state"),
       field<&T::node>("node"), field<&T::endpoint>("endpoint", "HOST:PORT, once it runs"),
       field<&T::remark>("remark", "Why it is not ready")}};
  return kRecord;
}

const Record& record_of(Tag<api::Service>) {
  using T = api::Service;
  static const Record kRecord{
      "Service",
      {field<&T::name>("name").as_required(), field<&T::user>("user"), field<&T::queue>("queue"),
       field<&T::state>("state"), field<&T::revision>("revision"), field<&T::wanted>("wanted", "Replicas"),
       field<&T::endpoints>("endpoints", "HOST:PORT of each replica that is ready"),
       field<&T::load>("load", "Of a replica, on average, if it scales by itself"),
       field<&T::message>("message", "Why an update has halted, or what has last failed"),
       field<&T::retry_at>("retry_at", "No replica is made before then"), field<&T::created>("created"),
       field<&T::replicas>("replicas")}};
  return kRecord;
}

const Record& record_of(Tag<api::ServiceList>) {
  using T = api::ServiceList;
  static const Record kRecord{"ServiceList", {field<&T::services>("services")}};
  return kRecord;
}

const Record& record_of(Tag<api::ScaleRequest>) {
  using T = api::ScaleRequest;
  static const Record kRecord{"ScaleRequest", {field<&T::replicas>("replicas").as_required()}};
  return kRecord;
}

const Record& record_of(Tag<api::TraefikQuery>) {
  using T = api::TraefikQuery;
  static const Record kRecord{
      "TraefikQuery",
      {field<&T::domain>("domain", "Route by the host NAME.DOMAIN, instead of the path /NAME/")}};
  return kRecord;
}

const Record& record_of(Tag<api::PipelineNode>) {
  using T = api::PipelineNode;
  static const Record kRecord{
      "PipelineNode",
      {field<&T::name>("name"), field<&T::label>("label", "With its values, if it is one of a sweep"),
       field<&T::job>("job", "Of its latest run"), field<&T::state>("state"),
       field<&T::skipped>("skipped", "It was cancelled, since it was for a failure that did not happen"),
       field<&T::runs>("runs"), field<&T::after>("after", "Like the next two, positions in this list"),
       field<&T::after_failure>("after_failure"), field<&T::after_any>("after_any"),
       field<&T::remark>("remark", "Why it waits, or why it has ended")}};
  return kRecord;
}

const Record& record_of(Tag<api::Pipeline>) {
  using T = api::Pipeline;
  static const Record kRecord{
      "Pipeline",
      {field<&T::id>("id", "No job has it").as_required(), field<&T::name>("name"), field<&T::user>("user"),
       field<&T::state>("state"), field<&T::schedule>("schedule", "That has started it"),
       field<&T::submit>("submit"), field<&T::end>("end"), field<&T::size>("size", "Its jobs"),
       field<&T::completed>("completed"), field<&T::failed>("failed", "Failed or timed out"),
       field<&T::jobs>("jobs", "Only for one pipeline. Each comes after those that it waits for")}};
  return kRecord;
}

const Record& record_of(Tag<api::PipelineList>) {
  using T = api::PipelineList;
  static const Record kRecord{"PipelineList", {field<&T::pipelines>("pipelines", "The newest first")}};
  return kRecord;
}

const Record& record_of(Tag<api::PipelineQuery>) {
  using T = api::PipelineQuery;
  static const Record kRecord{"PipelineQuery",
                              {field<&T::all>("all", "Include those that have ended"),
                               field<&T::limit>("limit", "At most so many; default: 100")}};
  return kRecord;
}

const Record& record_of(Tag<api::ScheduleRequest>) {
  using T = api::ScheduleRequest;
  static const Record kRecord =
      Record{"ScheduleRequest", {field<&T::schedule>("schedule").as_required()}}.including(
          record_of(Tag<PipelineSpec>{}), MemberOf<&T::pipeline>::step);
  return kRecord;
}

const Record& record_of(Tag<api::Schedule>) {
  using T = api::Schedule;
  static const Record kRecord = Record{"Schedule",
                                       {field<&T::name>("name").as_required(), field<&T::user>("user"),
                                        field<&T::next>("next", "Null while it is paused"),
                                        field<&T::last_run>("last_run", "A pipeline"),
                                        field<&T::remark>("remark", "If its last turn came to nothing, why")}}
                                    .including(record_of(Tag<Timing>{}), MemberOf<&T::timing>::step);
  return kRecord;
}

const Record& record_of(Tag<api::ScheduleList>) {
  using T = api::ScheduleList;
  static const Record kRecord{"ScheduleList", {field<&T::schedules>("schedules")}};
  return kRecord;
}

const Record& record_of(Tag<api::Code>) {
  using T = api::Code;
  static const Record kRecord{"Code", {field<&T::digest>("digest", "For a job's `code`")}};
  return kRecord;
}

const Record& record_of(Tag<api::PortAddress>) {
  using T = api::PortAddress;
  static const Record kRecord{"PortAddress",
                              {field<&T::port>("port", "Default: the first that it was given"),
                               field<&T::rank>("rank", "Default: 0")}};
  return kRecord;
}

}  // namespace muster::format
