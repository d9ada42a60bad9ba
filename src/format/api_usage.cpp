#include "format/api_usage.h"

#include <fmt/core.h>

#include <array>

#include "format/units.h"

namespace muster::format {
namespace {

std::string csv_cell(std::string_view text) {
  constexpr std::string_view kFormulaStarts = "=+-@";
  const std::string_view shown = trimmed(text);
  const bool is_risky =
      !shown.empty() && (shown.size() != text.size() || kFormulaStarts.contains(shown.front()));
  if (!is_risky && text.find_first_of("\",;\t\r\n") == std::string_view::npos) return std::string(text);
  std::string cell = is_risky ? "\"'" : "\"";
  for (char before = 0; const char letter : text) {
    // Where semicolons or tabs are taken for the separator, a cell begins after each, quotes or not.
    if (std::string_view(";\t\r\n").contains(before) && (kFormulaStarts.contains(letter) || letter == '"'))
      cell += '\'';
    cell.append(letter == '"' ? 2 : 1, letter);
    before = letter;
  }
  return cell + '"';
}

}  // namespace

Names names_of(Tag<api::UsageKey>) {
  using namespace std::string_view_literals;
  static constexpr std::array kNames{"user"sv, "queue"sv, "project"sv, "gpu_type"sv,
                                     "day"sv,  "month"sv, "job"sv,     "pool"sv};
  return kNames;
}

const Record& record_of(Tag<api::UsageQuery>) {
  using T = api::UsageQuery;
  static const Record kRecord{
      "UsageQuery",
      {field<&T::since>("since", "Default: 30 days before `until`"),
       field<&T::until>("until", "Default: now"),
       field<&T::by>("by", "Any of user (the default), queue, project, gpu_type, pool, day, month and job"),
       field<&T::user>("user", "Only this user's"),
       field<&T::queue>("queue", "Only this queue's, with all beneath it"),
       field<&T::project>("project", "Only this project's"),
       field<&T::gpu_type>("gpu_type", "Only of this model"),
       field<&T::idle_below>("idle_below",
                             "Point out jobs whose GPUs were less busy than this; default: 10 percent"),
       field<&T::idle_for>("idle_for", "Unless they were measured for less than this; default: 10m")}};
  return kRecord;
}

const Record& record_of(Tag<api::UsageRow>) {
  using T = api::UsageRow;
  static const Record kRecord{
      "UsageRow",
      {field<&T::keys>("keys", "One for each of `by`"), field<&T::gpu_hours>("gpu_hours", "Allocated"),
       field<&T::measured_gpu_hours>("measured_gpu_hours", "Of those, with readings of how busy they were"),
       field<&T::used_gpu_hours>("used_gpu_hours", "Of the measured ones, really busy"),
       field<&T::cpu_hours>("cpu_hours", "Allocated"),
       field<&T::energy_kwh>("energy_kwh", "Of the GPUs alone"),
       field<&T::cost>("cost", "Of what was allocated, at the present prices"),
       field<&T::preempted_gpu_hours>("preempted_gpu_hours", "Work that was lost to preemption and moves"),
       field<&T::faulted_gpu_hours>("faulted_gpu_hours", "Work that was lost to hardware"),
       field<&T::carbon_kg>("carbon_kg",
                            "Of the GPUs alone; by gpu_watts where their power was not measured")}};
  return kRecord;
}

const Record& record_of(Tag<api::IdleJob>) {
  using T = api::IdleJob;
  static const Record kRecord{
      "IdleJob",
      {field<&T::job>("job"), field<&T::name>("name", "Empty once the job has been pruned"),
       field<&T::user>("user"), field<&T::queue>("queue"), field<&T::idle_gpu_hours>("idle_gpu_hours"),
       field<&T::utilization>("utilization", "Percent, over the period"),
       field<&T::idle_since>("idle_since", "If it still runs, and is idle")}};
  return kRecord;
}

const Record& record_of(Tag<api::Usage>) {
  using T = api::Usage;
  static const Record kRecord{
      "Usage",
      {field<&T::since>("since"), field<&T::until>("until"), field<&T::by>("by"),
       field<&T::has_prices>("has_prices"), field<&T::has_carbon>("has_carbon"),
       field<&T::currency>("currency"),
       field<&T::rows>("rows", "By date if they have one, and then the largest first"),
       field<&T::total>("total"), field<&T::idle_jobs>("idle_jobs", "The 20 that have left most unused"),
       field<&T::notes>("notes")}};
  return kRecord;
}

const Record& record_of(Tag<api::BudgetList>) {
  static const Record kRecord{"BudgetList", {field<&api::BudgetList::budgets>("budgets")}};
  return kRecord;
}

std::string csv_of(const api::Usage& usage) {
  const std::span figures = std::span(record_of(Tag<api::UsageRow>{}).fields).subspan(1);
  std::string text;
  const auto end_line = [&] { text.replace(text.size() - 1, 1, "\r\n"); };
  for (const api::UsageKey key : usage.by) text.append(name_of(key)) += ',';
  for (const Field& figure : figures) text.append(figure.name) += ',';
  end_line();
  for (api::UsageRow row : usage.rows) {
    for (const std::string& key : row.keys) text.append(csv_cell(key)) += ',';
    for (const Field& figure : figures)
      text += fmt::format("{:.6f},", *static_cast<double*>(figure.locate(&row)));
    end_line();
  }
  return text;
}

}  // namespace muster::format
