#include "cli/overview_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "cli/sharing_text.h"
#include "cli/table.h"
#include "model/text.h"

namespace muster::cli {
namespace {

std::string percent(MilliGpus part, MilliGpus whole) {
  return fmt::format("{}%", ((part.count * 200) + whole.count) / (whole.count * 2));
}

// Busy, allocated, free, and out of use.
std::string bar_of(const api::GpuCounts& gpus) {
  constexpr std::int64_t kCells = 20;
  std::string bar;
  std::int64_t drawn = 0;
  for (const auto& [cell, up_to] : {std::pair("█", std::min(gpus.busy, gpus.allocated)),
                                    {"▒", gpus.allocated},
                                    {"·", gpus.allocated + gpus.free},
                                    {"x", gpus.total}}) {
    for (; drawn < std::min(((up_to.count * kCells * 2) + gpus.total.count) / (gpus.total.count * 2), kCells);
         ++drawn)
      bar += cell;
  }
  return bar;
}

std::string gpus_table(const api::Overview& overview, std::optional<std::size_t> width) {
  Table table({{.title = "GPUS", .cut_to = 8},
               {.title = "", .dropped_at = 1},
               {.title = "TOTAL", .right = true},
               {.title = "ALLOCATED", .right = true},
               {.title = "BUSY", .right = true},
               {.title = "FREE", .right = true},
               {.title = "STRANDED", .right = true, .dropped_at = 2},
               {.title = "OFFLINE", .right = true, .dropped_at = 3},
               {.title = "UNHEALTHY", .right = true, .dropped_at = 4}});
  const auto add = [&](const std::string& name, const api::GpuCounts& gpus) {
    table.add({name, bar_of(gpus), to_text(gpus.total),
               fmt::format("{} ({})", to_text(gpus.allocated), percent(gpus.allocated, gpus.total)),
               gpus.measured > MilliGpus{0} ? percent(gpus.busy, gpus.measured) : "-", to_text(gpus.free),
               to_text(gpus.stranded), to_text(gpus.offline), to_text(gpus.unhealthy)});
  };
  for (const auto& [model, gpus] : overview.gpus_by_model) add(model, gpus);
  if (overview.gpus_by_model.size() > 1) add("all", overview.gpus);
  return overview.gpus_by_model.empty() ? "" : table.render(width) + "\n";
}

std::string summary_of(const api::Overview& overview) {
  std::vector<std::string> nodes;
  for (const std::string_view state : names_of(format::Tag<api::NodeState>{})) {
    const auto count = overview.nodes.find(std::string(state));
    if (count != overview.nodes.end() && count->second > 0)
      nodes.push_back(fmt::format("{} {}", count->second, state));
  }
  const api::RecentWaits& waits = overview.waits;
  Details details;
  details.add("Nodes", nodes.empty() ? "none; `muster node join-command` tells how one joins"
                                     : fmt::format("{}; {} of {} CPUs allocated", joined(nodes, ", "),
                                                   to_text(overview.cpus_allocated), to_text(overview.cpus)));
  details.add("Jobs", fmt::format("{} running, {} waiting, {} blocked", overview.running, overview.waiting,
                                  overview.blocked));
  details.add("Waits", waits.starts == 0 ? "no job has started in the last hour"
                                         : fmt::format("median {}, 95% within {}, of the last {}",
                                                       seconds_text(waits.median), seconds_text(waits.p95),
                                                       counted(waits.starts, "start")));
  for (std::string_view label = "Attention"; const api::Attention& item : overview.attention)
    details.add(std::exchange(label, ""), item.text);
  return details.text();
}

std::string waiters_table(const api::Overview& overview, std::size_t most, std::optional<std::size_t> width) {
  Table table({{.title = "JOB", .right = true},
               {.title = "NAME", .cut_to = 10},
               {.title = "USER", .cut_to = 8, .dropped_at = 2},
               {.title = "QUEUE", .cut_to = 8, .dropped_at = 1},
               {.title = "GPUS", .right = true},
               {.title = "WAITING", .right = true},
               {.title = "WHY", .cut_to = 20}});
  for (const api::Waiter& job : std::span(overview.longest_waiting).first(most))
    table.add({to_text(job.job) + (job.count > 1 ? fmt::format(" (×{})", job.count) : ""), job.name, job.user,
               job.queue, to_text(job.gpus), rounded(std::max<Duration>(overview.at - job.since, 0s)),
               job.reason ? job.reason->text : ""});
  return most == 0 ? "" : "\n" + table.render(width);
}

// The busiest, with those above them. No queue is busier than its parent, or comes before it.
std::vector<QueueStatus> busiest(std::span<const QueueStatus> queues, std::size_t most) {
  std::vector<const QueueStatus*> order;
  for (const QueueStatus& queue : queues) order.push_back(&queue);
  std::ranges::sort(
      order, {}, [](const QueueStatus* queue) { return std::pair(-queue->running - queue->waiting, queue); });
  order.resize(std::min(most, order.size()));
  std::ranges::sort(order);
  std::vector<QueueStatus> kept;
  kept.reserve(order.size());
  for (const QueueStatus* queue : order) kept.push_back(*queue);
  return kept;
}

}  // namespace

std::string overview_text(const api::Overview& overview, std::optional<std::size_t> width,
                          std::optional<std::size_t> height) {
  // With the gaps, and the line about the rest.
  const std::size_t headings =
      2 + (overview.longest_waiting.empty() ? 0 : 2) + (overview.queues.size() > 1 ? 1 : 0);
  const std::string head = gpus_table(overview, width) + summary_of(overview);
  const std::size_t used = std::ranges::count(head, '\n') + headings;
  const std::size_t rows = std::max(height.value_or(SIZE_MAX), used) - used;
  const std::size_t waiters =
      std::min(overview.longest_waiting.size(), rows - std::min(overview.queues.size(), rows / 2));
  const std::vector<QueueStatus> queues = busiest(overview.queues, rows - waiters);

  std::string text = head;
  if (!queues.empty()) text += "\n" + queues_table(queues, width);
  if (const std::int64_t rest = std::ssize(overview.queues) - std::ssize(queues); rest > 0 && !queues.empty())
    text += fmt::format("and {} that are less busy\n", rest);
  return text + waiters_table(overview, waiters, width);
}

}  // namespace muster::cli
