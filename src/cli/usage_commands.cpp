#include "cli/reports.h"
#include "cli/usage_text.h"

namespace muster::cli {
namespace {

using client::Client;

Result<int> usage(Client& client, const Invocation& invocation) {
  const Result<api::UsageQuery> query = request_in<api::UsageQuery>(invocation);
  MUSTER_TRY(query);
  const net::HttpMessage request = client.request("GET", "/v1/usage" + client::query_of(*query));
  if (!invocation.has("csv")) return print_report<api::Usage>(client, invocation, request, usage_text);
  if (invocation.has("json")) return fail(ErrorCode::kInvalid, "choose either --csv or --json");
  return print_report<api::Usage>(client, invocation, request, [](const api::Usage& report, auto) {
    for (const std::string& remark : report.notes) note(remark);
    return format::csv_of(report);
  });
}

Result<int> budgets(Client& client, const Invocation& invocation) {
  const Result<api::BudgetList> list = client.call<api::BudgetList>("GET", "/v1/budgets");
  MUSTER_TRY(list);
  if (invocation.has("json")) {
    print_json(list->budgets);
  } else if (list->budgets.empty()) {
    note("nothing has been drawn from any budget; `budgets` in the configuration sets them");
  } else {
    print(budgets_table(list->budgets, terminal_width()));
  }
  return 0;
}

}  // namespace

std::vector<Command> usage_commands() {
  return {
      {.name = "usage",
       .section = "Insight",
       .summary = "Sum up GPU hours, real use, energy, cost and losses",
       .flags =
           flags_for(record_of(format::Tag<api::UsageQuery>{}),
                     {{.name = "by", .value = "KEYS"},
                      {.name = "user", .value = "USER", .letter = 'u'},
                      {.name = "queue", .value = "QUEUE", .letter = 'q'},
                      {.name = "project", .value = "PROJECT"},
                      {.name = "gpu_type", .value = "MODEL"},
                      {.name = "idle_below", .value = "PERCENT"},
                      {.name = "idle_for", .value = "DURATION"}},
                     {{.name = "since", .value = "WHEN", .help = "A date, or that long ago; default: 30d"},
                      kUntilFlag,
                      {.name = "csv", .help = "Print CSV"},
                      kJsonFlag,
                      kServerFlag}),
       .details =
           "USED is the GPU hours that were really busy. PREEMPTED and FAULTED are GPU hours of work that "
           "had to be done again. Jobs that still run count until now, and those that were pruned still "
           "count.",
       .examples = {"muster usage --by queue,gpu_type --since 7d",
                    "muster usage --by project --since 2026-03-01 --until 2026-04-01 --csv"},
       .run = with_client<usage>},
      {.name = "budgets",
       .section = "Insight",
       .summary = "Show how much of each budget has been spent",
       .flags = {kJsonFlag, kServerFlag},
       .examples = {"muster budgets"},
       .run = with_client<budgets>},
  };
}

}  // namespace muster::cli
