// Questions to the cluster's history.
#include "server/replaying.h"
#include "sim/capacity.h"

namespace muster::server {
namespace {

template <class Report>
std::string json_with_notes(Report report, const Enquiry& enquiry) {
  report.notes.insert(report.notes.begin(), enquiry.notes.begin(), enquiry.notes.end());
  return format::to_json(report, format::JsonWriter::Style::kPublic);
}

Result<> capacity(Services& services, const Call& call) {
  const Result<api::CapacityQuery> query = call.input<api::CapacityQuery>();
  MUSTER_TRY(query);
  Result<Enquiry> enquiry = enquiry_for(services, query->since, query->until);
  MUSTER_TRY(enquiry);
  MUSTER_TRY(check_queue(services, query->queue));
  std::set<std::string> queues = queues_within(services.engine.cluster().policy(), query->queue);
  Sight sight = services.standing(call).sight();
  if (!sight.is_unlimited) enquiry->notes.emplace_back("this is only of the jobs that you may see");
  enquiry->counts = [sight = std::move(sight), queues = std::move(queues)](const Job& job) {
    return sight.takes_in(job) && (queues.empty() || queues.contains(job.spec->queue));
  };
  return services.reports.run(
      call,
      [enquiry = std::move(*enquiry), nodes = services.engine.cluster().all_nodes()](
          store::Store& store, const Reports::IsWanted& is_wanted) mutable -> Result<std::string> {
        const Result<std::vector<sim::PastJob>> jobs = read_past(enquiry, store, is_wanted);
        MUSTER_TRY(jobs);
        api::Capacity report = sim::capacity_of(*jobs, enquiry.period);
        for (const NodePtr& node : nodes) {
          if (!node->is_in(Machine::Phase::kOff)) report.gpus = report.gpus + node->hardware.gpus;
        }
        return json_with_notes(std::move(report), enquiry);
      });
}

Result<> what_if(Services& services, const Call& call) {
  Result<api::WhatIfRequest> request = call.input<api::WhatIfRequest>();
  MUSTER_TRY(request);
  Result<Enquiry> enquiry = enquiry_for(services, request->since, request->until);
  MUSTER_TRY(enquiry);
  const control::Cluster& cluster = services.engine.cluster();
  return services.replays.run(
      call,
      [enquiry = std::move(*enquiry), request = std::move(*request),
       present = Present{.config = cluster.config(), .nodes = cluster.all_nodes()}](
          store::Store& store, const Reports::IsWanted& is_wanted) mutable -> Result<std::string> {
        Result<api::WhatIf> report = replay_history(request, present, enquiry, store, is_wanted);
        MUSTER_TRY(report);
        return json_with_notes(std::move(*report), enquiry);
      });
}

}  // namespace

std::vector<Route> planning_routes() {
  return {
      {.method = "GET",
       .path = "/v1/capacity",
       .name = "getCapacity",
       .summary = "Measure arrivals, times and numbers of jobs in a period, beside Little's law.",
       .input = form<api::CapacityQuery>(),
       .output = form<api::Capacity>(),
       .handle = capacity},
      {.method = "POST",
       .path = "/v1/whatif",
       .name = "replayHistory",
       .summary = "Replay a period under another configuration, or with other nodes. It may take minutes.",
       .least = Role::kOperator,
       .has_private_input = true,
       .input = form<api::WhatIfRequest>(),
       .output = form<api::WhatIf>(),
       .handle = what_if},
  };
}

}  // namespace muster::server
