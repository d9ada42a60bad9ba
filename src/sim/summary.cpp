#include "sim/summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "format/records.h"
#include "model/text.h"

namespace muster::sim {
namespace {

struct Held {
  double gpu_seconds = 0;
  double cpu_seconds = 0;
};

Held held_by(const api::Job& job, Instant end) {
  Held held;
  for (const api::Attempt& attempt : job.attempts) {
    const double length = seconds(attempt.end.value_or(end) - attempt.start);
    for (const api::Task& task : attempt.tasks) {
      held.gpu_seconds +=
          length * static_cast<double>(task.gpu_amount().count) / static_cast<double>(kOneGpu.count);
      held.cpu_seconds += length * static_cast<double>(task.cpus.count) / static_cast<double>(kOneCpu.count);
    }
  }
  return held;
}

Held rented_in(const Config& config, const Schedule& schedule) {
  Held rented;
  for (std::size_t at = 0; at < schedule.pools.size(); ++at) {
    const Hardware node = as_declared({}, config.pools[at].declared);
    const double node_seconds = schedule.pools[at].node_hours * 3600;
    rented.gpu_seconds += node_seconds * static_cast<double>(node.gpus.count);
    rented.cpu_seconds +=
        node_seconds * static_cast<double>(node.cpus.count) / static_cast<double>(kOneCpu.count);
  }
  return rented;
}

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

class Tally {
 public:
  void add(const api::Job& job, Duration runtime, Instant end) {
    if (!job.start) return;
    waits_.push_back(seconds(*job.start - job.submit));
    totals_.mean += waits_.back();
    totals_.gpu_hours += held_by(job, end).gpu_seconds / 3600;
    totals_.preemptions += std::ranges::count(job.attempts, Outcome::kPreempted, &api::Attempt::outcome);
    if (job.state != JobState::kCompleted && job.state != JobState::kFailed) return;
    const double span = seconds(job.end.value_or(end) - job.submit);
    ++finished_;
    totals_.mean_delay += span - seconds(runtime);
    // Bounded as is usual, so that jobs of a second don't rule the mean.
    totals_.mean_slowdown += std::max(1.0, span / std::max(seconds(runtime), 10.0));
  }

  Waits result(std::string of) {
    Waits waits = totals_;
    waits.of = std::move(of);
    waits.jobs = std::ssize(waits_);
    if (waits_.empty()) return waits;
    std::ranges::sort(waits_);
    const auto count = static_cast<double>(waits_.size());
    const auto quantile = [&](double part) {
      return waits_[static_cast<std::size_t>(std::ceil(part * count)) - 1];
    };
    waits.mean /= count;
    waits.median = quantile(0.5);
    waits.p95 = quantile(0.95);
    waits.longest = waits_.back();
    waits.mean_delay = ratio(waits.mean_delay, finished_);
    waits.mean_slowdown = ratio(waits.mean_slowdown, finished_);
    return waits;
  }

 private:
  std::vector<double> waits_;
  Waits totals_;
  double finished_ = 0;
};

// By powers of two of its GPUs, or without any, of its CPUs.
std::pair<bool, std::uint64_t> size_class(const api::Job& job) {
  if (job.gpus > MilliGpus{0})
    return {true,
            job.gpus < kOneGpu ? 0 : std::bit_ceil(static_cast<std::uint64_t>(whole_gpus(job.gpus).count))};
  MilliCpus cpus;
  for (const api::Task& task : job.attempts.front().tasks) cpus = cpus + task.cpus;
  return {false, std::bit_ceil(static_cast<std::uint64_t>((cpus.count + kOneCpu.count - 1) / kOneCpu.count))};
}

std::string size_text(std::pair<bool, std::uint64_t> size) {
  const auto [has_gpus, most] = size;
  if (most == 0) return "part of a GPU";
  const std::string amount = counted(static_cast<std::int64_t>(most), has_gpus ? "GPU" : "CPU");
  return most <= 2 ? amount : fmt::format("{}-{}", (most / 2) + 1, amount);
}

void write_number(format::JsonWriter& json, std::string_view key, double number) {
  json.key(key).literal(fmt::format("{}", number));
}

void write_waits(format::JsonWriter& json, const Waits& waits) {
  json.key("started")
      .literal(std::to_string(waits.jobs))
      .key("preemptions")
      .literal(std::to_string(waits.preemptions));
  for (const auto& [key, number] : {std::pair("mean_wait", waits.mean),
                                    {"median_wait", waits.median},
                                    {"p95_wait", waits.p95},
                                    {"longest_wait", waits.longest},
                                    {"mean_delay", waits.mean_delay},
                                    {"mean_slowdown", waits.mean_slowdown},
                                    {"gpu_hours", waits.gpu_hours}}) {
    write_number(json, key, number);
  }
}

}  // namespace

Summary summarize(const Scenario& scenario, const Schedule& schedule) {
  Summary summary{.first = schedule.end,
                  .stranded = schedule.stranded,
                  .stranded_at_end = schedule.stranded_at_end,
                  .tolls = schedule.tolls,
                  .currency = scenario.config.prices.currency,
                  .pools = schedule.pools};
  Tally all;
  std::map<std::string, Tally> by_queue;
  std::map<std::pair<bool, std::uint64_t>, Tally> by_size;
  Held held;
  double job_seconds = 0;
  double ended_seconds = 0;
  double ended = 0;
  for (std::size_t at = 0; at < schedule.jobs.size(); ++at) {
    const api::Job& job = schedule.jobs[at];
    ++summary.states[job.state];
    if (job.state == JobState::kRejected || job.submit > schedule.end) continue;
    const Instant end = job.end.value_or(schedule.end);
    summary.first = std::min(summary.first, job.submit);
    summary.last = std::max(summary.last, end);
    job_seconds += seconds(end - job.submit);
    ended_seconds += job.end ? seconds(end - job.submit) : 0;
    ended += job.end ? 1 : 0;
    if (job.deadline)
      summary.deadlines_missed = summary.deadlines_missed.value_or(0) + (end > *job.deadline ? 1 : 0);
    if (!job.start) continue;
    summary.moves += std::ranges::count(job.attempts, Outcome::kMoved, &api::Attempt::outcome);
    const Held own = held_by(job, end);
    held = {.gpu_seconds = held.gpu_seconds + own.gpu_seconds,
            .cpu_seconds = held.cpu_seconds + own.cpu_seconds};
    for (Tally* tally : {&all, &by_queue[job.queue], &by_size[size_class(job)]})
      tally->add(job, schedule.runtimes[at], end);
  }

  double cpus = 0;
  for (const NodeEntry& entry : scenario.config.nodes) {
    summary.gpus += entry.declared.gpus.value_or(DeclaredGpus{}).count.count * std::ssize(entry.names.names);
    cpus +=
        static_cast<double>(entry.declared.cpus.value_or(MilliCpus{}).count * std::ssize(entry.names.names)) /
        static_cast<double>(kOneCpu.count);
  }
  summary.last = std::max(summary.last, summary.first);
  const double span = seconds(summary.last - summary.first);
  summary.mean_time_in_system = ratio(ended_seconds, ended);
  summary.mean_jobs_in_system = ratio(job_seconds, span);
  const Held rented = rented_in(scenario.config, schedule);
  summary.gpu_utilization =
      ratio(held.gpu_seconds, (span * static_cast<double>(summary.gpus)) + rented.gpu_seconds);
  summary.cpu_utilization = ratio(held.cpu_seconds, (span * cpus) + rented.cpu_seconds);
  summary.all = all.result("");
  for (auto& [queue, tally] : by_queue) summary.by_queue.push_back(tally.result(queue));
  for (auto& [size, tally] : by_size) summary.by_size.push_back(tally.result(size_text(size)));
  return summary;
}

void write_members(format::JsonWriter& json, const Summary& summary) {
  json.key("states").begin_map();
  for (const auto& [state, count] : summary.states)
    json.key(format::name_of(state)).literal(std::to_string(count));
  json.end_map();
  write_waits(json, summary.all);
  write_number(json, "span", seconds(summary.last - summary.first));
  write_number(json, "mean_time_in_system", summary.mean_time_in_system);
  write_number(json, "mean_jobs_in_system", summary.mean_jobs_in_system);
  write_number(json, "gpu_utilization", summary.gpu_utilization);
  write_number(json, "cpu_utilization", summary.cpu_utilization);
  json.key("moves").literal(std::to_string(summary.moves));
  format::Codec<std::optional<std::int64_t>>::write(json.key("deadlines_missed"), summary.deadlines_missed);
  for (const auto& [key, toll] : {std::pair("cost", summary.tolls.cost),
                                  {"pool_bill", summary.tolls.pool_bill},
                                  {"carbon_kg", summary.tolls.carbon_kg}})
    format::Codec<std::optional<double>>::write(json.key(key), toll);
  format::Codec<std::vector<PoolStatus>>::write(json.key("pools"), summary.pools);
  format::Codec<Stranded>::write(json.key("mean_gpus_stranded"), summary.stranded);
  format::Codec<Stranded>::write(json.key("gpus_stranded_at_end"), summary.stranded_at_end);
  for (const auto& [key, parts] : {std::pair("by_queue", &summary.by_queue), {"by_size", &summary.by_size}}) {
    json.key(key).begin_map();
    for (const Waits& waits : *parts) {
      write_waits(json.key(waits.of).begin_map(), waits);
      json.end_map();
    }
    json.end_map();
  }
}

std::string span_text(double seconds) { return rounded(std::chrono::seconds(std::llround(seconds))); }

std::vector<Figure> headline_figures(const Summary& summary) {
  const auto jobs_that = [&](JobState state) {
    return summary.states.contains(state) ? summary.states.at(state) : 0;
  };
  const auto percent = [](double part) { return fmt::format("{:.1f}%", part * 100); };
  const Tolls& tolls = summary.tolls;
  const auto money = [&](std::optional<double> amount) {
    return amount ? money_text(*amount, summary.currency) : "";
  };
  double node_hours = 0;
  for (const PoolStatus& pool : summary.pools) node_hours += pool.node_hours;
  return {{"Jobs completed", std::to_string(jobs_that(JobState::kCompleted))},
          {"Failed, timed out or cancelled",
           std::to_string(jobs_that(JobState::kFailed) + jobs_that(JobState::kTimeout) +
                          jobs_that(JobState::kCancelled))},
          {"Rejected", std::to_string(jobs_that(JobState::kRejected))},
          {"Left waiting or running",
           std::to_string(jobs_that(JobState::kPending) + jobs_that(JobState::kRunning))},
          {"Span", span_text(seconds(summary.last - summary.first))},
          summary.gpus > 0 || summary.gpu_utilization > 0
              ? Figure{"GPUs allocated", percent(summary.gpu_utilization)}
              : Figure{"CPUs allocated", percent(summary.cpu_utilization)},
          {"GPUs stranded", percent(ratio(static_cast<double>(summary.stranded.total().count),
                                          static_cast<double>(summary.gpus * kOneGpu.count)))},
          {"Mean wait to start", span_text(summary.all.mean)},
          {"95% started within", span_text(summary.all.p95)},
          {"Longest wait to start", span_text(summary.all.longest)},
          {"Mean delay, with preemptions", span_text(summary.all.mean_delay)},
          {"Mean slowdown", fmt::format("{:.1f}", summary.all.mean_slowdown)},
          {"Preemptions", std::to_string(summary.all.preemptions)},
          {"Moves", std::to_string(summary.moves)},
          {"Deadlines missed", summary.deadlines_missed ? std::to_string(*summary.deadlines_missed) : ""},
          {"Charged to jobs", money(tolls.cost)},
          {"Node hours of pools", summary.pools.empty() ? "" : fmt::format("{:.1f}", node_hours)},
          {"Bill for those", money(tolls.pool_bill)},
          {"CO2 of the GPUs", tolls.carbon_kg ? mass_text(*tolls.carbon_kg) : ""}};
}

}  // namespace muster::sim
