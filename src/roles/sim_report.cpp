#include "roles/sim_report.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/job_text.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "format/records.h"
#include "model/text.h"
#include "os/log.h"

namespace muster::roles {
namespace {

using sim::span_text;

constexpr std::size_t kMostJobsListed = 40;

std::optional<double> recorded_mean_wait(const sim::Trace& trace) {
  double total = 0;
  for (const sim::TraceJob& job : trace.jobs) {
    if (!job.wait) return std::nullopt;
    total += sim::seconds(*job.wait);
  }
  return total / static_cast<double>(trace.jobs.size());
}

std::string figures_table(std::span<const sim::Run> runs) {
  std::vector<std::string> titles;
  for (const sim::Run& run : runs) titles.push_back(os::printable(run.name));
  std::vector<cli::Column> columns{{.title = ""}};
  for (const std::string& title : titles) columns.push_back({.title = title, .right = true, .cut_to = 12});
  cli::Table table(std::move(columns));
  for (std::size_t row = 0; const sim::Figure& figure : sim::headline_figures(runs.front().summary)) {
    std::vector<std::string> cells{figure.label};
    for (const sim::Run& run : runs) cells.push_back(sim::headline_figures(run.summary)[row].value);
    if (!std::all_of(cells.begin() + 1, cells.end(), std::mem_fn(&std::string::empty)))
      table.add(std::move(cells));
    ++row;
  }
  return table.render(cli::terminal_width());
}

// With two runs, each cell has the first's figure and then the other's.
std::string waits_table(std::span<const sim::Run> runs, std::string_view title,
                        std::vector<sim::Waits> sim::Summary::* rows) {
  std::vector<std::string> names;
  for (const sim::Run& run : runs) {
    for (const sim::Waits& waits : run.summary.*rows) {
      if (std::ranges::count(names, waits.of) == 0) names.push_back(waits.of);
    }
  }
  cli::Table table({{.title = title, .cut_to = 10},
                    {.title = "JOBS", .right = true},
                    {.title = "GPU HOURS", .right = true, .dropped_at = 1},
                    {.title = "MEAN WAIT", .right = true},
                    {.title = "95% WITHIN", .right = true, .dropped_at = 3},
                    {.title = "LONGEST", .right = true},
                    {.title = "PREEMPTIONS", .right = true, .dropped_at = 2}});
  for (const std::string& name : names) {
    const auto cell = [&](auto text_of) {
      std::vector<std::string> parts;
      for (const sim::Run& run : runs) {
        const auto waits = std::ranges::find(run.summary.*rows, name, &sim::Waits::of);
        parts.push_back(waits == (run.summary.*rows).end() ? "-" : text_of(*waits));
      }
      return parts.front() == parts.back() ? parts.front() : joined(parts, " → ");
    };
    table.add({name, cell([](const sim::Waits& waits) { return std::to_string(waits.jobs); }),
               cell([](const sim::Waits& waits) { return fmt::format("{:.0f}", waits.gpu_hours); }),
               cell([](const sim::Waits& waits) { return span_text(waits.mean); }),
               cell([](const sim::Waits& waits) { return span_text(waits.p95); }),
               cell([](const sim::Waits& waits) { return span_text(waits.longest); }),
               cell([](const sim::Waits& waits) { return std::to_string(waits.preemptions); })});
  }
  return names.empty() ? "" : "\n" + table.render(cli::terminal_width());
}

std::string jobs_table(const sim::Schedule& schedule) {
  const auto when = [](const std::optional<Instant>& time) {
    return time ? rounded(time->time_since_epoch()) : "";
  };
  cli::Table table({{.title = "JOB", .right = true},
                    {.title = "NAME", .cut_to = 10},
                    {.title = "QUEUE", .dropped_at = 1},
                    {.title = "STATE"},
                    {.title = "GPUS", .right = true},
                    {.title = "SUBMIT", .right = true, .dropped_at = 2},
                    {.title = "START", .right = true},
                    {.title = "END", .right = true},
                    {.title = "WHERE OR WHY", .cut_to = 30}});
  for (const api::Job& job : schedule.jobs) {
    const bool estimated = !job.start && job.estimated_start;
    table.add({to_text(job.id), job.name, job.queue, std::string(format::name_of(job.state)),
               cli::gpus_of(job), when(job.submit),
               estimated ? "~" + when(job.estimated_start) : when(job.start), when(job.end),
               cli::remark_on(job)});
  }
  return table.render(cli::terminal_width()) + "\n";
}

void write_trace(format::JsonWriter& json, const sim::Trace& trace) {
  json.key("trace")
      .begin_map()
      .key("format")
      .string(trace.format)
      .key("jobs")
      .literal(std::to_string(trace.jobs.size()));
  const std::optional<double> wait = recorded_mean_wait(trace);
  json.key("recorded_mean_wait")
      .literal(wait ? fmt::format("{}", *wait) : "null")
      .key("left_out")
      .begin_list();
  for (const auto& [why, remark] : trace.left_out) {
    json.begin_map().key("why").string(why).key("rows").literal(std::to_string(remark.rows));
    json.key("first_line").literal(std::to_string(remark.first_line)).end_map();
  }
  json.end_list().end_map();
}

void write_summary(format::JsonWriter& json, const sim::Run& run) {
  sim::write_members(json.key("summary").begin_map(), run.summary);
  format::Codec<std::vector<std::string>>::write(json.end_map().key("notes"), run.notes);
}

}  // namespace

std::vector<std::string> notes_on(const sim::Trace& trace) {
  std::vector<std::string> notes{
      fmt::format("the trace ({}) has {}", trace.format, counted(std::ssize(trace.jobs), "job"))};
  if (const std::optional<double> wait = recorded_mean_wait(trace))
    notes[0] += ", whose real mean wait was " + span_text(*wait);
  for (const auto& [why, remark] : trace.left_out) {
    notes.push_back(fmt::format("left out {} with {}; the first is on line {}{}{}",
                                counted(remark.rows, "row"), why, remark.first_line,
                                remark.example.empty() ? "" : ": ", remark.example));
  }
  notes.insert(notes.end(), trace.notes.begin(), trace.notes.end());
  return notes;
}

std::string report_as_text(std::span<const sim::Run> runs) {
  const std::span compared = runs.back().is_peer ? runs.first(1) : runs;
  std::string text;
  for (const sim::Run& run : compared.size() == 1 ? runs : std::span<const sim::Run>()) {
    if (run.schedule.jobs.size() > kMostJobsListed) continue;
    text += (runs.size() > 1 ? os::printable(run.name) + ":\n" : "") + jobs_table(run.schedule);
  }
  text += figures_table(runs) + waits_table(compared, "QUEUE", &sim::Summary::by_queue) +
          waits_table(compared, "SIZE", &sim::Summary::by_size);
  std::string notes;
  for (const sim::Run& run : runs) {
    if (run.schedule.stranded.total() > MilliGpus{0})
      notes +=
          fmt::format("{}Stranded on average: {}\n", runs.size() > 1 ? os::printable(run.name) + ": " : "",
                      to_text(run.schedule.stranded));
  }
  for (const sim::Run& run : runs) {
    for (const std::string& note : run.notes) {
      notes += cli::wrapped(os::printable(fmt::format("{}: {}", runs.size() > 1 ? run.name : "Note", note)),
                            2, cli::terminal_width().value_or(SIZE_MAX)) +
               "\n";
    }
  }
  return notes.empty() ? text : text + "\n" + notes;
}

std::string report_as_json(std::span<const sim::Run> runs, const std::optional<sim::Trace>& trace) {
  format::JsonWriter json(format::JsonWriter::Style::kPublic);
  write_summary(json.begin_map(), runs[0]);
  if (trace) write_trace(json, *trace);
  if (runs.back().is_peer) {
    json.key("peers").begin_list();
    for (const sim::Run& peer : runs.subspan(1)) {
      write_summary(json.begin_map().key("file").string(peer.name), peer);
      format::Codec<std::vector<api::Job>>::write(json.key("jobs"), peer.schedule.jobs);
      json.end_map();
    }
    json.end_list();
  } else if (runs.size() > 1) {
    write_summary(json.key("compare").begin_map(), runs[1]);
    json.end_map();
  }
  format::Codec<std::vector<api::Job>>::write(json.key("jobs"), runs[0].schedule.jobs);
  return json.end_map().take() + "\n";
}

}  // namespace muster::roles
