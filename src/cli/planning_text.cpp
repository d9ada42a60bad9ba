#include "cli/planning_text.h"

#include <fmt/core.h>

#include <cmath>

#include "cli/reports.h"
#include "cli/sharing_text.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "model/text.h"
#include "os/clock.h"
#include "os/log.h"

namespace muster::cli {
namespace {

std::string verdict_on(std::string_view what, const api::Flow& flow) {
  if (flow.unsteady.empty())
    return fmt::format("{} was steady, so Little's law can be relied on for periods like this one.", what);
  return fmt::format("{} was not steady enough to predict anything: {}.", what, joined(flow.unsteady, "; "));
}

std::string courses_table(const api::WhatIf& report, std::optional<std::size_t> width) {
  using T = api::Course;
  Table table({{.title = ""},
               {.title = "REALLY", .right = true},
               {.title = "REPLAYED", .right = true},
               {.title = "WHAT IF", .right = true}});
  const auto add = [&](std::string label, const auto& text_of) {
    table.add({std::move(label), text_of(report.real), text_of(report.present), text_of(report.other)});
  };
  add("Nodes", [](const T& course) { return std::to_string(course.nodes); });
  add("GPUs", [](const T& course) { return std::to_string(course.gpus.count); });
  add("GPUs allocated", [](const T& course) { return fmt::format("{:.1f}%", course.gpu_utilization * 100); });
  add("GPU hours", [](const T& course) { return fmt::format("{:.1f}", course.gpu_hours); });
  add("Jobs started", [](const T& course) { return std::to_string(course.started); });
  add("Mean wait", [](const T& course) { return seconds_text(course.mean_wait); });
  add("95% waited at most", [](const T& course) { return seconds_text(course.p95_wait); });
  add("Preemptions", [](const T& course) { return std::to_string(course.preemptions); });
  if (!report.peers.empty())
    add("Sent to peers", [](const T& course) { return std::to_string(course.sent_to_peers); });
  const auto add_toll = [&](std::string label, std::optional<double> T::* toll, const auto& text_of) {
    if (report.real.*toll || report.present.*toll || report.other.*toll)
      add(std::move(label),
          [&](const T& course) { return course.*toll ? text_of(*(course.*toll), course) : "-"; });
  };
  const auto money = [](double amount, const T& course) { return money_text(amount, course.currency); };
  add_toll("Charged to jobs", &T::cost, money);
  add_toll("Bill of the pools", &T::pool_bill, money);
  add_toll("CO2 of the GPUs", &T::carbon_kg, [](double kg, const T&) { return mass_text(kg); });
  add_toll("CO2 of a GPU hour", &T::carbon_kg, [](double kg, const T& course) {
    return course.gpu_hours > 0 ? mass_text(kg / course.gpu_hours) : "-";
  });
  return table.render(width);
}

// With an empty line after it.
std::string peers_table(std::span<const api::PeerShare> peers, std::optional<std::size_t> width) {
  Table table({{.title = "PEER", .cut_to = 10},
               {.title = "TAKES", .right = true},
               {.title = "CHARGES", .right = true},
               {.title = "CO2", .right = true}});
  for (const api::PeerShare& peer : peers)
    table.add({peer.name, counted(peer.jobs, "job"), peer.cost ? money_text(*peer.cost, peer.currency) : "-",
               peer.carbon_kg ? mass_text(*peer.carbon_kg) : "-"});
  return peers.empty() ? "" : table.render(width) + "\n";
}

std::string change_text(const api::Fortune& fortune) {
  const double change = fortune.other_wait - fortune.present_wait;
  if (fortune.sooner + fortune.later == 0) return "same";
  return fmt::format("{} {}", change < 0 ? "gains" : "loses", seconds_text(std::abs(change)));
}

// Of many, those at either end.
std::string fortunes_table(std::string_view title, std::span<const api::Fortune> fortunes,
                           std::optional<std::size_t> width) {
  constexpr std::size_t kAtEachEnd = 10;
  Table table({{.title = title, .cut_to = 10},
               {.title = "JOBS", .right = true},
               {.title = "REAL WAIT", .right = true, .dropped_at = 1},
               {.title = "REPLAYED", .right = true},
               {.title = "WHAT IF", .right = true},
               {.title = "ON AVERAGE"},
               {.title = "SOONER", .right = true, .dropped_at = 2},
               {.title = "LATER", .right = true, .dropped_at = 3}});
  for (std::size_t at = 0; at < fortunes.size(); ++at) {
    const api::Fortune& each = fortunes[at];
    if (at < kAtEachEnd || at + kAtEachEnd >= fortunes.size()) {
      table.add({each.name, std::to_string(each.jobs), seconds_text(each.real_wait),
                 seconds_text(each.present_wait), seconds_text(each.other_wait), change_text(each),
                 std::to_string(each.sooner), std::to_string(each.later)});
    } else if (at == kAtEachEnd) {
      table.add({fmt::format("({} more)", fortunes.size() - (2 * kAtEachEnd)), "", "", "", "", "", "", ""});
    }
  }
  return table.render(width);
}

}  // namespace

std::string capacity_text(const api::Capacity& report, std::optional<std::size_t> width) {
  using T = api::Flow;
  Table table(
      {{.title = ""}, {.title = "WAITING LINE", .right = true}, {.title = "WHOLE SYSTEM", .right = true}});
  const auto add = [&](std::string label, const auto& text_of) {
    table.add({std::move(label), text_of(report.line), text_of(report.system)});
  };
  add("Arrivals an hour (λ)", [](const T& flow) { return fmt::format("{:.2f}", flow.arrivals_per_hour); });
  add("Mean time in it (W)",
      [](const T& flow) { return flow.departures == 0 ? "-" : seconds_text(flow.mean_time); });
  add("Mean jobs in it (L)", [](const T& flow) { return fmt::format("{:.2f}", flow.mean_jobs); });
  add("Little's law (λ × W)", [](const T& flow) { return fmt::format("{:.2f}", flow.predicted_jobs); });
  add("Which is off by",
      [](const T& flow) { return flow.error ? fmt::format("{:.1f}%", std::abs(*flow.error) * 100) : "-"; });
  add("Arrived, left", [](const T& flow) { return fmt::format("{}, {}", flow.arrivals, flow.departures); });
  add("At the start, at the end",
      [](const T& flow) { return fmt::format("{}, {}", flow.at_start, flow.at_end); });
  add("Mean GPUs asked for", [](const T& flow) { return fmt::format("{:.1f}", flow.mean_gpus); });
  return fmt::format(
      "{}, with {}\n\n{}\n{}{}{}", period_text(report.since, report.until), counted(report.gpus.count, "GPU"),
      table.render(width), paragraph(verdict_on("The line", report.line), width),
      paragraph(verdict_on("The system", report.system), width), notes_text(report.notes, width));
}

std::string what_if_text(const api::WhatIf& report, std::optional<std::size_t> width) {
  const api::Fidelity& fidelity = report.fidelity;
  const std::string trust = fmt::format(
      "Replayed as the cluster is, {:.0f}% of jobs wait as they really did, to within {} or a tenth. The "
      "mean error is {}.",
      std::floor(fidelity.matching * 100), seconds_text(fidelity.tolerance),
      seconds_text(fidelity.mean_error));
  return fmt::format("{}: the waits of {}\n\n{}\n{}{}\n{}\n{}{}", period_text(report.since, report.until),
                     counted(report.jobs, "job"), courses_table(report, width),
                     peers_table(report.peers, width), fortunes_table("QUEUE", report.queues, width),
                     fortunes_table("USER", report.users, width), paragraph(trust, width),
                     notes_text(report.notes, width));
}

}  // namespace muster::cli
