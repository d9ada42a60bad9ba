#include "server/survey.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/text.h"
#include "os/clock.h"
#include "server/engine.h"
#include "server/meter.h"

namespace muster::server {
namespace {

using api::Trouble;

GpuSet unhealthy_gpus(const Node& node) {
  GpuSet unhealthy = node.ailing_gpus;
  for (int index = 0; const GpuCard& card : node.hardware.cards) {
    if (!card.fault.empty() && index < GpuSet::kCapacity) unhealthy.insert(index);
    ++index;
  }
  return unhealthy;
}

MilliGpus allocated_among(GpuSet gpus, const control::Cluster& cluster, const control::NodeStatus& status) {
  MilliGpus allocated;
  for (const TaskId& id : gpus == GpuSet{} ? std::span<const TaskId>() : status.tasks) {
    const Task& task = *cluster.find(id.job)->find_task(id);
    if (task.gpus.overlaps(gpus))
      allocated = allocated + (task.share ? task.gpu_amount() : as_milli((task.gpus & gpus).size()));
  }
  return allocated;
}

api::GpuCounts gpus_of(const control::Cluster& cluster, const control::NodeStatus& status,
                       std::span<const GpuReading> readings) {
  const Node& node = *status.node;
  api::GpuCounts gpus{.total = as_milli(node.hardware.gpus),
                      .allocated = status.use.gpus,
                      .unhealthy = as_milli(unhealthy_gpus(node).size())};
  const MilliGpus unallocated = std::max(gpus.total - gpus.allocated, MilliGpus{0});
  if (node.presence != Presence::kUp || node.drain || node.is_at_rest()) {
    gpus.offline = unallocated;
  } else {
    const GpuSet sound = node.hardware.working_gpus() - node.ailing_gpus;
    const MilliGpus on_sound = gpus.allocated - allocated_among(node.ailing_gpus, cluster, status);
    gpus.free = std::clamp(as_milli(sound.size()) - on_sound, MilliGpus{0}, unallocated);
    gpus.unfit = unallocated - gpus.free;
    gpus.stranded = std::min(status.use.stranded.total(), gpus.free);
  }
  // GPUs that the configuration declares are not the ones that the agent reads.
  for (const GpuReading& reading : readings.first(std::min(readings.size(), node.hardware.cards.size()))) {
    if (!reading.utilization) continue;
    gpus.measured = gpus.measured + kOneGpu;
    gpus.busy = gpus.busy + (kOneGpu * std::clamp(*reading.utilization, 0, 100) / 100);
  }
  return gpus;
}

bool is_blocked(const Job& job) {
  return job.hold || !job.waiting_for.empty() || job.unmet || job.not_before || job.retry_at ||
         job.is_deferred();
}

// An array counts its elements that wait, whether or not they have been made.
std::int64_t pending_in(const Job& job) {
  if (job.array)
    return job.cancelling ? 0 : job.spec->array->size() - job.array->ended() - job.array->running;
  return job.state == JobState::kPending && !job.element ? 1 : 0;
}

std::string text_of(const api::Attention& item) {
  const auto say = [&](std::string_view noun, std::string_view of_one, std::string_view of_many) {
    const bool names_all =
        item.subjects.size() < Survey::kSubjects || item.count == std::ssize(item.subjects);
    return fmt::format("{} {}: {}{}", counted(item.count, noun), item.count == 1 ? of_one : of_many,
                       joined(item.subjects, ", "), names_all ? "" : ", ...");
  };
  switch (item.kind) {
    case Trouble::kStorage: break;
    case Trouble::kNodesDown: return say("node", "is down", "are down");
    case Trouble::kUnhealthyGpus: return say("GPU", "is unhealthy", "are unhealthy");
    case Trouble::kFailingChecks: return say("node", "fails a check", "fail checks");
    case Trouble::kDrained: return say("node", "was drained by muster", "were drained by muster");
    case Trouble::kStalledJobs: return say("job", "is silent or idle", "are silent or idle");
    case Trouble::kDoomedJobs: return say("job", "waits for what can't happen", "wait for what can't happen");
    case Trouble::kIdleJobs:
      return say("job", "has left its GPUs idle for 10 minutes", "have left their GPUs idle for 10 minutes");
    case Trouble::kBudgets: return say("budget", "is spent, or nearly", "are spent, or nearly");
  }
  return item.text;
}

}  // namespace

Instant waiting_since(const Job& job) {
  const Instant joined = job.attempts.empty() ? job.submit : job.attempts.back().end.value_or(job.submit);
  return std::max(joined, job.released.value_or(joined));
}

void Survey::note(Trouble kind, std::string subject, std::int64_t more) {
  api::Attention& item = troubles[kind];
  item.kind = kind;
  item.count += more;
  if (item.subjects.size() < kSubjects) item.subjects.push_back(std::move(subject));
}

void Survey::begin(const Engine& engine, const Meter& meter) {
  const Instant now = overview.at = os::now();
  overview.queues = engine.cluster().queues(now);
  if (const Result<> writable = engine.writable(); !writable)
    troubles[Trouble::kStorage] = {.count = 1, .text = writable.error().message};
  for (const auto& [job, since] : meter.idle_jobs(now - 10min)) note(Trouble::kIdleJobs, to_text(job));
  budgets = engine.cluster().budgets(now);
  for (const BudgetStatus& budget : budgets) {
    if (budget.state != BudgetState::kOpen) note(Trouble::kBudgets, budget.holder());
  }
}

void Survey::add_node(const control::Cluster& cluster, const control::NodeStatus& status,
                      std::span<const GpuReading> readings) {
  const Node& node = *status.node;
  ++overview.nodes[std::string(format::name_of(api::state_of(node, !status.tasks.empty())))];
  if (node.is_in(Machine::Phase::kOff)) return;
  overview.cpus = overview.cpus + node.hardware.cpus;
  overview.cpus_allocated = overview.cpus_allocated + status.use.held.cpus;
  const api::GpuCounts gpus = gpus_of(cluster, status, readings);
  if (gpus.total > MilliGpus{0}) overview.gpus_by_model[node.hardware.gpu_type] += gpus;

  // Someone knows about a node that they have drained.
  const bool is_in_hand = node.drain && !node.drain->is_automatic();
  if (node.presence == Presence::kDown && !is_in_hand && !node.is_at_rest())
    note(Trouble::kNodesDown, node.name);
  if (gpus.unhealthy > MilliGpus{0})
    note(Trouble::kUnhealthyGpus, node.name, whole_gpus(gpus.unhealthy).count);
  if (!node.report.health.failing.empty()) {
    note(Trouble::kFailingChecks, node.name);
  } else if (node.drain && !is_in_hand) {
    note(Trouble::kDrained, node.name);
  }
}

void Survey::add_jobs(const control::JobTable::Snapshot& jobs) {
  std::vector<std::pair<Instant, JobId>> line;
  for (JobPtr job = jobs.next({}); job; job = jobs.next(job->id)) {
    if (const Attempt* attempt = job->live_attempt()) {
      ++overview.running;
      if (attempt->stall) note(Trouble::kStalledJobs, to_text(job->ref()));
    }
    const std::int64_t pending = job->ended() ? 0 : pending_in(*job);
    if (pending == 0) continue;
    (is_blocked(*job) ? overview.blocked : overview.waiting) += pending;
    if (job->unmet) note(Trouble::kDoomedJobs, to_text(job->ref()));
    if (is_blocked(*job)) continue;
    const Instant since = line.emplace_back(waiting_since(*job), job->id).first;
    Instant& oldest = oldest_in_queue.try_emplace(job->spec->queue, since).first->second;
    oldest = std::min(oldest, since);
  }
  const std::size_t kept = std::min(line.size(), kLongestWaiting);
  std::ranges::partial_sort(line, line.begin() + static_cast<std::ptrdiff_t>(kept));
  for (const auto& [since, id] : std::span(line).first(kept)) longest_waiting.push_back(jobs.find(id));
}

void Survey::finish(const control::JobTable::Snapshot& jobs) {
  add_jobs(jobs);
  for (const auto& [model, gpus] : overview.gpus_by_model) overview.gpus += gpus;
  for (const std::string_view state : names_of(format::Tag<api::NodeState>{}))
    overview.nodes.try_emplace(std::string(state));
  for (auto& [kind, item] : troubles) {
    item.text = text_of(item);
    overview.attention.push_back(item);
  }
}

}  // namespace muster::server
