// Accounting and budgets.
#include <fmt/core.h>

#include "format/units.h"
#include "model/text.h"
#include "os/clock.h"
#include "server/meter.h"
#include "server/reports.h"
#include "server/routes.h"
#include "server/usage_report.h"

namespace muster::server {
namespace {

constexpr const char* kCsvType = "text/csv; charset=utf-8";

Result<> settle(api::UsageQuery& query, Instant now) {
  query.until = std::min(query.until.value_or(now), now);
  query.since = query.since.value_or(*query.until - (24h * 30));
  query.gpu_type = format::lower_case(query.gpu_type);
  if (query.since >= query.until)
    return fail(ErrorCode::kInvalid, "the period must begin before it ends, and before now");
  if (query.idle_below < 0 || query.idle_below > 100)
    return fail(ErrorCode::kInvalid, "idle_below must be from 0 to 100");
  if (std::set(query.by.begin(), query.by.end()).size() < query.by.size())
    return fail(ErrorCode::kInvalid, "`by` names a key twice");
  return {};
}

UsageEnquiry enquiry_for(const Services& services, const Call& call, api::UsageQuery query, Instant now) {
  const control::Cluster& cluster = services.engine.cluster();
  UsageEnquiry enquiry{.now = now,
                       .queues = queues_within(cluster.policy(), query.queue),
                       .sight = services.standing(call).sight(),
                       .asker = call.caller.actor.user.name,
                       .footprint = Footprint(cluster.config(), {}),
                       .live = services.engine.durable(),
                       .open = services.meter.open_entries(),
                       .idle_now = services.meter.idle_jobs(now - query.idle_for)};
  // The ledger outlives queues too.
  if (!query.queue.empty()) enquiry.queues.insert(query.queue);
  enquiry.query = std::move(query);
  return enquiry;
}

template <bool kAsCsv>
Result<> usage(Services& services, const Call& call) {
  Result<api::UsageQuery> query = call.input<api::UsageQuery>();
  MUSTER_TRY(query);
  const Instant now = os::now();
  MUSTER_TRY(settle(*query, now));
  std::vector<std::string> notes;
  const control::Cluster& cluster = services.engine.cluster();
  if (!query->queue.empty() && cluster.policy().find_queue(query->queue) == nullptr)
    notes.push_back(fmt::format("there is no queue {} now", in_quotes(query->queue)));
  if (const Duration kept = cluster.config().keep_usage; *query->since < now - kept - 1min)
    notes.push_back(fmt::format("usage is kept for only {}", to_text(kept)));

  // What the meter has just closed is in neither it nor the store.
  services.engine.when_durable([&services, call, query = std::move(*query), notes, now](const Result<>&) {
    const auto work = [notes](const UsageEnquiry& enquiry, store::Store& store,
                              const Reports::IsWanted& is_wanted) -> Result<std::string> {
      Result<api::Usage> report = report_usage(enquiry, store, is_wanted);
      MUSTER_TRY(report);
      report->notes.insert(report->notes.end(), notes.begin(), notes.end());
      return kAsCsv ? format::csv_of(*report) : format::to_json(*report, format::JsonWriter::Style::kPublic);
    };
    const Result<> begun = services.reports.run(
        call, std::bind_front(work, enquiry_for(services, call, query, now)), kAsCsv ? kCsvType : nullptr);
    if (!begun) call.refuse(begun.error());
  });
  return {};
}

Result<> budgets(Services& services, const Call& call) {
  api::BudgetList list{.budgets = services.engine.cluster().budgets(os::now())};
  const Sight sight = services.standing(call).sight();
  std::erase_if(list.budgets, [&](const BudgetStatus& budget) {
    return !budget.user.empty() && budget.user != call.caller.actor.user.name &&
           !sight.takes_in(budget.queue, false);
  });
  call.reply(list);
  return {};
}

}  // namespace

std::vector<Route> usage_routes() {
  return {
      {.method = "GET",
       .path = "/v1/usage",
       .name = "getUsage",
       .summary = "Sum up what was allocated, used, paid and lost in a period.",
       .input = form<api::UsageQuery>(),
       .output = form<api::Usage>(),
       .handle = usage<false>},
      {.method = "GET",
       .path = "/v1/usage.csv",
       .name = "getUsageAsCsv",
       .summary = "The same, for a spreadsheet.",
       .input = form<api::UsageQuery>(),
       .media_type = kCsvType,
       .handle = usage<true>},
      {.method = "GET",
       .path = "/v1/budgets",
       .name = "listBudgets",
       .summary = "Say how much of each budget has been spent.",
       .output = form<api::BudgetList>(),
       .handle = budgets},
  };
}

}  // namespace muster::server
