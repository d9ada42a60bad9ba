#include "cli/usage_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "cli/reports.h"
#include "cli/table.h"
#include "model/text.h"
#include "os/clock.h"

namespace muster::cli {
namespace {

// With as many decimals as the largest of its column needs to show three digits. Empty if that is 0.
std::string figure(double value, double largest, int least_decimals = 1) {
  if (largest <= 0) return "";
  return fmt::format("{:.{}f}", value,
                     std::clamp(2 - static_cast<int>(std::floor(std::log10(largest))), least_decimals, 6));
}

std::vector<std::string> cells_of(const api::UsageRow& row, const api::UsageRow& total,
                                  std::vector<std::string> cells) {
  const bool is_measured = row.measured_gpu_hours > 0;
  const std::string unknown = total.measured_gpu_hours > 0 ? "-" : "";
  cells.insert(
      cells.end(),
      {total.gpu_hours > 0 ? figure(row.gpu_hours, total.gpu_hours) : "0",
       is_measured ? figure(row.used_gpu_hours, total.gpu_hours) : unknown,
       is_measured ? fmt::format("{:.0f}%", 100 * row.used_gpu_hours / row.measured_gpu_hours) : unknown,
       figure(row.cpu_hours, total.cpu_hours), figure(row.energy_kwh, total.energy_kwh),
       figure(row.carbon_kg, total.carbon_kg), figure(row.cost, total.cost, 2),
       total.preempted_gpu_hours > 0 ? figure(row.preempted_gpu_hours, total.gpu_hours) : "",
       total.faulted_gpu_hours > 0 ? figure(row.faulted_gpu_hours, total.gpu_hours) : ""});
  return cells;
}

std::string rows_table(const api::Usage& usage, std::optional<std::size_t> width) {
  constexpr std::array kTitles{"USER",      "QUEUE",       "PROJECT", "GPU TYPE",
                               "DAY (UTC)", "MONTH (UTC)", "JOB",     "POOL"};
  const std::string cost = usage.currency.empty() ? "COST" : "COST " + usage.currency;
  std::vector<Column> columns;
  columns.reserve(usage.by.size());
  for (const api::UsageKey key : usage.by)
    columns.push_back({.title = kTitles.at(std::to_underlying(key)), .cut_to = 12});
  columns.insert(columns.end(), {{.title = "GPU HOURS", .right = true},
                                 {.title = "USED", .right = true, .dropped_at = 3},
                                 {.title = "BUSY", .right = true},
                                 {.title = "CPU HOURS", .right = true, .dropped_at = 1},
                                 {.title = "KWH", .right = true, .dropped_at = 2},
                                 {.title = "KG CO2", .right = true},
                                 {.title = cost, .right = true},
                                 {.title = "PREEMPTED", .right = true, .dropped_at = 4},
                                 {.title = "FAULTED", .right = true, .dropped_at = 5}});
  Table table(std::move(columns));
  for (const api::UsageRow& row : usage.rows) {
    std::vector<std::string> keys = row.keys;
    std::ranges::replace(keys, std::string(), std::string("-"));
    table.add(cells_of(row, usage.total, std::move(keys)));
  }
  std::vector<std::string> label(usage.by.size());
  if (!label.empty()) label.front() = "Total";
  if (usage.rows.size() > 1) table.add(cells_of(usage.total, usage.total, std::move(label)));
  return table.render(width);
}

std::string idle_table(std::span<const api::IdleJob> jobs, std::optional<std::size_t> width) {
  Table table({{.title = "JOB", .right = true},
               {.title = "NAME", .cut_to = 10},
               {.title = "USER"},
               {.title = "QUEUE", .dropped_at = 1},
               {.title = "UNUSED GPU HOURS", .right = true},
               {.title = "BUSY", .right = true},
               {.title = "IDLE NOW FOR", .right = true}});
  for (const api::IdleJob& job : jobs)
    table.add({to_text(job.job), job.name, job.user, job.queue,
               figure(job.idle_gpu_hours, jobs.front().idle_gpu_hours),
               fmt::format("{:.0f}%", job.utilization),
               job.idle_since ? rounded(os::now() - *job.idle_since) : ""});
  return table.render(width);
}

}  // namespace

std::string usage_text(const api::Usage& usage, std::optional<std::size_t> width) {
  std::string text = period_text(usage.since, usage.until) + "\n\n";
  text += usage.rows.empty() ? "No such job ran then.\n" : rows_table(usage, width);
  if (!usage.idle_jobs.empty())
    text += "\nJobs that held GPUs and left them idle:\n" + idle_table(usage.idle_jobs, width);
  std::vector<std::string> notes = usage.notes;
  if (const api::UsageRow& total = usage.total; total.measured_gpu_hours < 0.95 * total.gpu_hours)
    notes.push_back(fmt::format("{:.0f}% of these GPU hours have readings of their real use",
                                100 * total.measured_gpu_hours / total.gpu_hours));
  return text + (notes.empty() ? "" : "\n") + notes_text(notes, width);
}

std::string budgets_table(std::span<const BudgetStatus> budgets, std::optional<std::size_t> width) {
  Table table({{.title = "QUEUE", .cut_to = 10},
               {.title = "USER", .cut_to = 10},
               {.title = "BUDGET", .right = true},
               {.title = "PER"},
               {.title = "SPENT", .right = true},
               {.title = "STATE"},
               {.title = "WHEN SPENT", .dropped_at = 1},
               {.title = "ANEW IN", .right = true, .dropped_at = 2}});
  for (const BudgetStatus& budget : budgets)
    table.add({budget.queue.empty() ? "(all)" : budget.queue, budget.user, budget.amount_text(budget.amount),
               std::string(format::name_of(budget.per)),
               fmt::format("{:.1f}%", 100 * budget.spent / budget.amount),
               std::string(format::name_of(budget.state)), std::string(format::name_of(budget.when_spent)),
               rounded(budget.until - os::now())});
  return table.render(width);
}

}  // namespace muster::cli
