#include "server/meter.h"

#include <algorithm>
#include <cmath>

#include "server/engine.h"

namespace muster::server {
namespace {

double part_of_a_card(const Task& task) {
  return task.share ? static_cast<double>(task.gpu_amount().count) / static_cast<double>(kOneGpu.count) : 1;
}

// Null if a failed commit has undone that attempt.
const Job* job_with(int attempt, JobId id, const control::Cluster& cluster) {
  const Job* job = cluster.find(id);
  return job != nullptr && attempt <= std::ssize(job->attempts) ? job : nullptr;
}

bool is_same_hour(Instant a, Instant b) {
  return std::chrono::floor<std::chrono::hours>(a) == std::chrono::floor<std::chrono::hours>(b);
}

}  // namespace

Meter::~Meter() {
  for (const auto& [id, gauge] : gauges_) {
    if (const Job* job = job_with(gauge.attempt, id, engine_.cluster())) close(*job, gauge);
  }
}

void Meter::take(const std::string& node, std::span<const GpuReading> readings, Instant since, Instant now) {
  const control::Cluster& cluster = engine_.cluster();
  const std::vector<TaskId> ids = readings.empty() ? std::vector<TaskId>() : cluster.tasks_on(node);
  if (ids.empty()) return;
  std::vector<std::pair<const Job*, const Task*>> tasks;
  std::array<double, GpuSet::kCapacity> held{};
  for (const TaskId& id : ids) {
    const Job* job = cluster.find(id.job);
    const Task* task = tasks.emplace_back(job, job->find_task(id)).second;
    for (const int card : task->gpus.indices()) held.at(card) += part_of_a_card(*task);
  }
  const NodePtr record = cluster.find_node(node);
  const std::vector<GpuCard>& cards = record->hardware.cards.get();
  for (const auto& [job, task] : tasks) {
    for (const int card : task->gpus.indices()) {
      if (card >= std::ssize(cards)) break;
      const auto reading = std::ranges::find(readings, cards[card].uuid, &GpuReading::uuid);
      if (reading != readings.end()) credit(*job, *task, *reading, held.at(card), since, now);
    }
  }
}

// A card tells nothing of who keeps it busy, so those that share it are credited by the sizes of their
// shares.
void Meter::credit(const Job& job, const Task& task, const GpuReading& reading, double held, Instant since,
                   Instant now) {
  constexpr std::size_t kManyJobs = 10'000;
  const Instant start = job.attempts.back().start;
  const int attempt = static_cast<int>(job.attempts.size());
  since = std::max(since, start);
  if (since >= now) return;
  const Gauge fresh{.attempt = attempt, .chart = Chart(since), .last_busy = since};
  Gauge& gauge = gauges_.try_emplace(job.id, fresh).first->second;
  if (gauge.attempt < attempt) close(job, gauge);
  if (gauge.attempt != attempt) gauge = fresh;

  auto slice = std::ranges::find(gauge.slices, task.gpu_type, &Slice::gpu_type);
  if (slice != gauge.slices.end() && !is_same_hour(slice->end, now)) {
    engine_.batch().measured.push_back(entry_of(job, attempt, *slice));
    *slice = {.gpu_type = task.gpu_type, .start = since};
  }
  if (slice == gauge.slices.end())
    slice = gauge.slices.insert(slice, {.gpu_type = task.gpu_type, .start = since});
  slice->end = now;

  const double part = part_of_a_card(task);
  const auto length = static_cast<double>((now - since).count());
  slice->watts += length * std::max(reading.watts.value_or(0), 0) * part / held;
  gauge.chart.add(now, reading, part, gauges_.size() > kManyJobs ? 32 : 256);
  if (!reading.utilization) return;
  slice->gpus += length * part;
  slice->busy += length * part * std::clamp(*reading.utilization / 100.0 / held, 0.0, 1.0);
  gauge.last_read = now;
  if (*reading.utilization >= kIdlePercent) gauge.last_busy = now;
}

LedgerEntry Meter::entry_of(const Job& job, int attempt, const Slice& slice) {
  const auto length = static_cast<double>(std::max((slice.end - slice.start).count(), std::int64_t{1}));
  LedgerEntry entry = entry_for(job, job.attempts[attempt - 1], LedgerEntry::Kind::kMeasured);
  entry.start = slice.start;
  entry.end = slice.end;
  entry.gpu_type = slice.gpu_type;
  entry.micro_gpus = std::llround(slice.gpus * 1e6 / length);
  entry.busy_micro_gpus = std::llround(slice.busy * 1e6 / length);
  entry.milliwatts = std::llround(slice.watts * 1e3 / length);
  return entry;
}

void Meter::close(const Job& job, const Gauge& gauge) {
  store::Batch& batch = engine_.batch();
  for (const Slice& slice : gauge.slices) batch.measured.push_back(entry_of(job, gauge.attempt, slice));
  batch.charts.push_back({.job = job.id,
                          .attempt = gauge.attempt,
                          .json = format::to_json(api::Gauges{.points = gauge.chart.points()},
                                                  format::JsonWriter::Style::kExact)});
}

void Meter::follow(const Changes& changes) {
  for (const TaskId& ended : changes.ended_attempts) {
    const auto gauge = gauges_.find(ended.job);
    if (gauge == gauges_.end() || gauge->second.attempt > ended.attempt) continue;
    close(*engine_.durable().find(ended.job), gauge->second);
    gauges_.erase(gauge);
  }
}

std::vector<LedgerEntry> Meter::open_entries() const {
  std::vector<LedgerEntry> entries;
  entries.reserve(gauges_.size());
  for (const auto& [id, gauge] : gauges_) {
    const Job* job = job_with(gauge.attempt, id, engine_.cluster());
    if (job == nullptr) continue;
    for (const Slice& slice : gauge.slices) entries.push_back(entry_of(*job, gauge.attempt, slice));
  }
  return entries;
}

std::vector<std::pair<JobId, Instant>> Meter::idle_jobs(Instant before) const {
  std::vector<std::pair<JobId, Instant>> idle;
  for (const auto& [id, gauge] : gauges_) {
    if (gauge.last_busy < before && gauge.last_read > gauge.last_busy) idle.emplace_back(id, gauge.last_busy);
  }
  std::ranges::sort(idle);
  return idle;
}

std::vector<api::GaugePoint> Meter::points_of(JobId job, int attempt) const {
  const auto gauge = gauges_.find(job);
  if (gauge == gauges_.end() || gauge->second.attempt != attempt) return {};
  return gauge->second.chart.points();
}

}  // namespace muster::server
