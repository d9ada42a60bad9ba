#include "cli/commands.h"
#include "cli/planning_text.h"
#include "cli/reports.h"

namespace muster::cli {
namespace {

Result<int> capacity(client::Client& client, const Invocation& invocation) {
  const Result<api::CapacityQuery> query = request_in<api::CapacityQuery>(invocation);
  MUSTER_TRY(query);
  return print_report<api::Capacity>(
      client, invocation, client.request("GET", "/v1/capacity" + client::query_of(*query)), capacity_text);
}

}  // namespace

Command capacity_command() {
  return {.name = "capacity",
          .section = "Insight",
          .summary = "Measure arrivals, waits and backlog, beside Little's law",
          .flags = flags_for(record_of(format::Tag<api::CapacityQuery>{}),
                             {{.name = "queue", .value = "QUEUE", .letter = 'q'}},
                             {kSinceAWeekFlag, kUntilFlag, kJsonFlag, kServerFlag}),
          .details =
              "Each of the three terms is measured on its own, for the waiting line and for the whole "
              "system. It says when the period was not steady enough to predict anything.",
          .examples = {"muster capacity --since 30d",
                       "muster capacity --queue research --since 2026-03-01 --until 2026-03-08"},
          .run = with_client<capacity>};
}

}  // namespace muster::cli
