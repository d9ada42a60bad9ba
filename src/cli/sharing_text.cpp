#include "cli/sharing_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "cli/job_text.h"
#include "cli/table.h"
#include "format/ranges.h"
#include "format/records.h"
#include "model/text.h"
#include "os/clock.h"
#include "os/log.h"

namespace muster::cli {
namespace {

// "16 GPUs, 200 CPUs", of the resources that are `shown`.
std::string amounts_text(const Quantities& amounts, const std::set<std::string>& shown) {
  std::vector<std::string> parts;
  for (const auto& [resource, amount] : amounts) {
    if (!shown.contains(resource) || amount.count == 0) continue;
    parts.insert(resource == "gpus" ? parts.begin() : parts.end(), amount_of(resource, amount));
  }
  return joined(parts, ", ");
}

std::string bounds_text(const Quantities& bounds) {
  std::vector<std::string> parts;
  for (const auto& [resource, amount] : bounds)
    parts.insert(resource == "gpus" ? parts.begin() : parts.end(), amount_of(resource, amount));
  return joined(parts, ", ");
}

// GPUs, or CPUs for a queue that has no use for any, and whatever its quota names.
std::set<std::string> worth_showing(const QueueStatus& queue) {
  const auto has_gpus = [](const Quantities& amounts) {
    return amounts.contains("gpus") && amounts.at("gpus").count > 0;
  };
  std::set<std::string> shown{has_gpus(queue.used) || has_gpus(queue.demand) ? "gpus" : "cpus"};
  for (const Quantities* quota : {&queue.guarantee, &queue.limit, &queue.borrowed}) {
    for (const auto& [resource, amount] : *quota) shown.insert(resource);
  }
  return shown;
}

std::string flags_of(const JobChange& change) {
  const format::Value fields = format::parse_json(format::to_json(change, format::JsonWriter::Style::kExact))
                                   .value_or(format::Value{});
  std::vector<std::string> words;
  for (const format::Value& field : fields.items) {
    std::vector<std::string> items(field.items.size());
    std::ranges::transform(field.items, items.begin(), &format::Value::text);
    const std::string value = items.empty() ? field.text : joined(items, ",");
    words.push_back(format::flag_name(field.key));
    if (field.key != "mix_gpu_types") words.push_back(value.empty() ? "''" : value);
  }
  return joined(words, " ");
}

std::string when(Instant time, Instant now) {
  if (time <= now + 1s) return "now";
  return fmt::format("in {} ({})", rounded(time - now), os::local_time(time));
}

std::string ids_text(const std::vector<JobId>& jobs) {
  std::vector<std::string> ids(jobs.size());
  std::ranges::transform(jobs, ids.begin(), [](JobId id) { return to_text(id); });
  return ids.empty() ? "" : fmt::format("{} {}", ids.size() == 1 ? "job" : "jobs", listed(ids));
}

void add_tolls(Details& details, const api::Job& job, Instant now) {
  std::vector<std::string> tolls;
  if (job.estimated_cost.value_or(0) > 0) tolls.push_back(money_text(*job.estimated_cost, job.currency));
  if (job.estimated_carbon_kg.value_or(0) > 0)
    tolls.push_back(mass_text(*job.estimated_carbon_kg) + " of CO2");
  if (!tolls.empty())
    details.add("Cost", listed(tolls) + (job.time ? ", if it runs to its limit" : " an hour"));
  if (job.deadline && job.time && job.estimated_start.value_or(now) + *job.time > *job.deadline && job.reason)
    details.add("Deadline", "it would be missed, if the job runs to its limit");
}

}  // namespace

std::string seconds_text(double seconds) { return rounded(Duration{std::llround(seconds * 1000)}); }

std::string queues_table(std::span<const QueueStatus> queues, std::optional<std::size_t> width) {
  Table table({{.title = "QUEUE", .cut_to = 16},
               {.title = "GUARANTEE", .cut_to = 9},
               {.title = "LIMIT", .cut_to = 9, .dropped_at = 4},
               {.title = "WEIGHT", .right = true, .dropped_at = 1},
               {.title = "IN USE", .cut_to = 9},
               {.title = "BORROWED", .cut_to = 9},
               {.title = "DEMAND", .cut_to = 9},
               {.title = "RUNNING", .right = true, .dropped_at = 2},
               {.title = "WAITING", .right = true, .dropped_at = 3}});
  std::map<std::string, std::size_t> depths;
  const auto or_dash = [](const std::string& text) { return text.empty() ? "-" : text; };
  for (const QueueStatus& queue : queues) {
    const std::size_t depth = depths[queue.name] = queue.parent.empty() ? 0 : depths[queue.parent] + 1;
    const std::set<std::string> shown = worth_showing(queue);
    table.add({std::string(2 * depth, ' ') + queue.name, or_dash(bounds_text(queue.guarantee)),
               or_dash(bounds_text(queue.limit)), to_text(queue.weight),
               or_dash(amounts_text(queue.used, shown)), or_dash(amounts_text(queue.borrowed, shown)),
               or_dash(amounts_text(queue.demand, shown)), std::to_string(queue.running),
               std::to_string(queue.waiting)});
  }
  return table.render(width);
}

std::string reservations_table(std::span<const api::Reservation> reservations,
                               std::optional<std::size_t> width) {
  Table table({{.title = "NAME"},
               {.title = "FROM"},
               {.title = "FOR", .right = true},
               {.title = "WHAT", .cut_to = 16},
               {.title = "OPEN TO", .cut_to = 12},
               {.title = "IN THE WAY", .cut_to = 12}});
  for (const auto& [booking, in_the_way] : reservations) {
    std::vector<std::string> nodes;
    Gpus gpus;
    for (const Booking::Part& part : booking.parts) {
      nodes.push_back(part.node);
      gpus = gpus + part.gpus.value_or(Gpus{});
    }
    std::vector<std::string> audience = booking.open_to.users;
    for (const std::string& queue : booking.open_to.queues) audience.push_back("queue " + queue);
    table.add({booking.name, os::local_time(booking.start), rounded(booking.end - booking.start),
               (gpus > Gpus{0} ? counted(gpus.count, "GPU") + " on " : "") + format::host_list_text(nodes),
               audience.empty() ? "maintenance" : joined(audience, ", "), ids_text(in_the_way)});
  }
  return table.render(width);
}

std::string outlook_of(const api::Job& job, Instant now, bool supposed) {
  const std::string subject = supposed ? "The job" : "Job " + job.address();
  if (job.ended())
    return os::printable(supposed ? "The job would be cancelled: " + job.message : fate_of(job)) + "\n";
  Details details;
  if (!job.reason) {
    details.add("Where", remark_on(job));
  } else {
    details.add("Reason", job.reason->text).add("In its way", ids_text(job.reason->jobs));
    details.add("Start", job.estimated_start ? when(*job.estimated_start, now) +
                                                   ", if jobs run to their limits and none arrive"
                                             : "can't be told from time limits, or lies too far ahead");
  }
  if (job.reason && !job.cluster.empty() && !supposed)
    details.add("Cluster", fmt::format("any ids here are {0}'s, so write them as {0}:ID", job.cluster));
  add_tolls(details, job, now);
  if (job.expected_time)
    details.add("Run time", fmt::format("about {}, at a guess from its owner's earlier jobs{}",
                                        rounded(*job.expected_time),
                                        job.time ? "; its limit is " + to_text(*job.time) : ""));
  const auto displaced =
      std::ranges::find_if(job.attempts.rbegin(), job.attempts.rend(),
                           [](const api::Attempt& attempt) { return attempt.displaced.has_value(); });
  if (displaced != job.attempts.rend()) details.add("Preempted", displaced->displaced->text);
  for (const Advice& advice : job.advice) {
    const std::string flags = flags_of(advice.change);
    details.add("Advice",
                fmt::format("with `{}` it starts {}",
                            supposed ? flags : fmt::format("muster update {} {}", job.address(), flags),
                            when(advice.start, now)));
  }
  const char* waits = supposed ? "would wait" : "waits";
  const char* runs = supposed ? "would start now" : "is running";
  return fmt::format("{} {}\n{}", subject, job.reason ? waits : runs, details.text());
}

}  // namespace muster::cli
