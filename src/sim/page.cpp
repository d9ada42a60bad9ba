#include "sim/page.h"

#include <fmt/core.h>

#include <algorithm>

#include "sim/charts.h"

namespace muster::sim {
namespace {

constexpr std::string_view kHead = R"html(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>muster simulation</title><link rel="icon" href="data:,">
<style>
:root { color-scheme: light dark; --faint: #8884; --text: light-dark(#1c2330, #e4e8ee); }
body { font: 15px/1.45 system-ui, sans-serif; color: var(--text); max-width: 68rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.5rem; } h2 { font-size: 1.2rem; margin-top: 2.5rem; } h3 { font-size: 1rem; margin: 1.6rem 0 .4rem; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; display: block; overflow-x: auto; }
th, td { padding: .25rem .8rem; text-align: right; border-bottom: 1px solid var(--faint); white-space: nowrap; }
th:first-child, td:first-child { text-align: left; padding-left: 0; }
.bar { display: inline-block; height: .7rem; background: #4477aa; } td:has(.bar) { text-align: left; width: 14rem; }
.key { display: inline-block; width: .8rem; height: .8rem; margin: 0 .3rem 0 1rem; } .key:first-child { margin-left: 0; }
svg { width: 100%; font-size: 12px; } svg text { fill: currentColor; } svg line { stroke: var(--faint); }
</style>
<h1>muster simulation</h1>
)html";

std::string figures_table(std::span<const Run> runs) {
  std::string html = "<table><tr><th>";
  for (const Run& run : runs) html += "<th>" + escaped(run.name);
  for (std::size_t row = 0; const Figure& figure : headline_figures(runs.front().summary)) {
    std::string cells;
    bool applies = false;
    for (const Run& run : runs) {
      const std::string value = headline_figures(run.summary)[row].value;
      applies |= !value.empty();
      cells += "<td>" + escaped(value);
    }
    if (applies) html.append("\n<tr><td>").append(figure.label).append(cells);
    ++row;
  }
  return html + "</table>\n";
}

std::string waits_table(std::string_view of, const std::vector<Waits>& rows) {
  double worst = 1;
  for (const Waits& row : rows) worst = std::max(worst, row.mean);
  std::string html = fmt::format(
      "<table><tr><th>{}<th>Jobs<th>GPU hours<th>Preemptions<th>Median<th>95% within<th>Longest<th>Mean<th>",
      of);
  for (const Waits& row : rows) {
    html += fmt::format(
        "\n<tr><td>{}<td>{}<td>{:.0f}<td>{}<td>{}<td>{}<td>{}<td>{}<td><span class=bar "
        "style=\"width:{:.1f}%\"></span>",
        escaped(row.of), row.jobs, row.gpu_hours, row.preemptions, span_text(row.median), span_text(row.p95),
        span_text(row.longest), span_text(row.mean), 100 * row.mean / worst);
  }
  return html + "</table>\n";
}

}  // namespace

std::string page_of(std::span<const Run> runs) {
  std::string html = std::string(kHead) + figures_table(runs);
  for (const Run& run : runs) {
    const Charts charts(run);
    const std::string_view unit = run.summary.gpus > 0 ? "GPUs" : "CPUs";
    html += fmt::format("<h2>{}</h2>\n", escaped(run.name));
    for (const std::string& note : run.notes) html += fmt::format("<p>{}</p>\n", escaped(note));
    html += fmt::format("<p>{}</p>\n<h3>{} allocated</h3>\n{}", charts.legend(), unit, charts.allocated());
    html += fmt::format("<h3>Jobs waiting</h3>\n{}", charts.waiting());
    html += fmt::format("<h3>Waits to start, by queue</h3>\n{}", waits_table("Queue", run.summary.by_queue));
    html += fmt::format("<h3>Waits to start, by size</h3>\n{}", waits_table("Size", run.summary.by_size));
    html += fmt::format("<h3>Timeline</h3>\n{}", charts.timeline());
  }
  return html + "</html>\n";
}

}  // namespace muster::sim
