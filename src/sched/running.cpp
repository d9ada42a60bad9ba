#include "sched/running.h"

#include <algorithm>

#include "model/prefetch.h"
#include "sched/moving.h"

namespace muster::sched {
namespace {

auto eviction_key(const Running& job) {
  return std::tuple(job.priority, -job.start.time_since_epoch(), job.id);
}

void set_evictable(Running& job, bool is_evictable) {
  auto& all = job.leaf->evictable;
  if (is_evictable) {
    all.emplace(eviction_key(job), &job);
  } else {
    all.erase(eviction_key(job));
  }
  job.leaf->lowest_evictable = all.empty() ? std::nullopt : std::optional(std::get<int>(all.begin()->first));
}

void file_by_end(Running& job) {
  if (!job.path->limited) return;
  for (Account* account : job.path->all) {
    if (!account->limit.empty()) account->by_end.emplace(std::pair(job.end, job.id), &job);
  }
}

void unfile_by_end(const Running& job) {
  if (!job.path->limited) return;
  for (Account* account : job.path->all) account->by_end.erase({job.end, job.id});
}

void charge(Board& board, const Running& job, int times) {
  board.accounts.charge(*job.path, job.charge, times, board.now);
  if (!job.is_preemptible) job.leaf->pinned.add(job.charge, times);
  Line::rerank(*job.path);
}

void yield_to(Board& board, Running& job, JobId other) {
  if (board.yielding_to[other].insert(job.id).second) job.yields_to.push_back(other);
}

Use use_of(const Board& board, const Task& task, const TaskGroup& group) {
  const Amounts amounts = board.shapes.with_named(task.resources(), group.resources);
  if (!task.share) return {.amounts = amounts, .gpus = task.gpus};
  return {.amounts = amounts,
          .piece = {.share = *task.share,
                    .card = task.gpus.first(),
                    .slices = slices_from(task.mig_start.value_or(0), task.mig_slices())}};
}

// Among those that may grow, that are a service's, or that have inputs.
void enrol(Board& board, Running& running, const Job& job) {
  const JobSpec& spec = *job.spec;
  if (spec.is_elastic() && spec.may_run_again()) {
    const auto nodes = static_cast<int>(running.nodes.size());
    running.spare_nodes = nodes - *spec.groups[0].min_nodes;
    if (spec.is_resumable() && nodes < spec.groups[0].nodes && !job.attempts.back().suspended)
      board.growable.insert(job.id);
  }
  if (!spec.part_of.service.empty())
    board.replicas[{spec.part_of.service, spec.part_of.revision}].insert(job.id);
  if (spec.staging.inputs.empty()) return;
  for (const NodeSlot* node : running.nodes) board.fetches[job.submission()].done.insert(node->name);
}

void strike_off(Board& board, const Running& running) {
  board.growable.erase(running.id);
  const PartOf& part_of = running.spec->part_of;
  if (part_of.service.empty()) return;
  const auto siblings = board.replicas.find({part_of.service, part_of.revision});
  siblings->second.erase(running.id);
  if (siblings->second.empty()) board.replicas.erase(siblings);
}

}  // namespace

void add_running(Board& board, const Job& job) {
  const JobSpec& spec = *job.spec;
  const Attempt& attempt = job.attempts.back();
  const Queue& queue = queue_of(board, job);
  const std::optional<Instant> limit = job.limit_at();
  const Path& path = board.accounts.path(queue, job.owner.name, board.now);
  Running& running = board.running[job.id];
  running = {
      .id = job.id,
      .path = &path,
      .leaf = &path.leaf(),
      .priority = spec.priority + points_gained(queue, job, attempt.start),
      .is_preemptible = spec.is_preemptible(),
      .is_shielded = attempt.is_shielded,
      .spec = job.spec,
      .owner = job.owner,
      .bookings = bookings_open_to(board, job.owner, queue),
      .start = attempt.start,
      .end = std::min(limit ? *limit + spec.stop_grace() : kSomeDay, attempt.leave_by.value_or(kSomeDay)),
      .saved = attempt.saved,
      .done_before = job.work_kept(),
      .waited = attempt.start - job.submit - job.time_run()};

  running.charge.add(Dimension::kJobs, Quantity::kOne);
  for (const TaskGroup& group : spec.groups) board.shapes.add_cluster_wide(running.charge, group.resources);
  for (const Task& task : attempt.tasks) {
    if (task.is_freed) continue;
    NodeSlot& node = *running.nodes.emplace_back(board.nodes.find(task.node));
    const Use use = use_of(board, task, spec.groups[task.group]);
    Occupant occupant{.job = &running, .use = use, .end = running.end};
    if (spec.is_of_pods())
      occupant.resident = {.labels = &spec.pods.members[&task - attempt.tasks.data()].labels,
                           .ties = &spec.groups[task.group].pod_rules.ties};
    board.nodes.occupy(node, occupant);
    running.charge.add(board.shapes.charge_on(*node.traits, use.amounts, use.piece.share));
    if (node.kind != node.sound_kind) note_endangered(board, node);
  }
  enrol(board, running, job);
  charge(board, running, +1);
  file_by_end(running);
  if (running.is_preemptible) set_evictable(running, true);
  for (const JobId holder : attempt.fills) yield_to(board, running, holder);
  if (attempt.stop) mark_stopping(board, job);
}

void mark_stopping(Board& board, const Job& job) {
  const Attempt& attempt = job.attempts.back();
  Running& running = board.running.at(job.id);
  unfile_by_end(running);
  // One that a disruption budget holds is to leave, but nobody can count on that.
  running.end = running.is_shielded ? kSomeDay : std::min(running.end, board.now + attempt.stop->grace);
  file_by_end(running);
  for (NodeSlot* node : running.nodes) board.nodes.set_end(*node, &running, running.end);
  if (running.is_shielded || std::exchange(running.stopping, true)) return;

  board.stopping.insert(job.id);
  set_evictable(running, false);
  for (Account* account : running.path->all) account->leaving.add(running.charge, +1);
  if (attempt.stop->outcome == Outcome::kMoved) board.moving.insert(job.id);
  // Which lets a claim be made again after a restart.
  if (attempt.displaced && attempt.displaced->by) yield_to(board, running, *attempt.displaced->by);
}

void remove_running(Board& board, JobId id) {
  const auto entry = board.running.find(id);
  Running& running = entry->second;
  prefetch(&running);
  for (const NodeSlot* node : running.nodes) prefetch(node);
  prefetch(running.leaf);
  prefetch(running.path->user);
  for (NodeSlot* node : running.nodes) {
    board.nodes.vacate(*node, &running);
    board.freed.push_back(node);
  }
  charge(board, running, -1);
  unfile_by_end(running);
  set_evictable(running, false);
  strike_off(board, running);
  board.moving.erase(id);
  board.endangered.erase(id);
  if (board.stopping.erase(id) > 0) {
    for (Account* account : running.path->all) account->leaving.add(running.charge, -1);
  }
  for (const JobId holder : running.yields_to) {
    const auto others = board.yielding_to.find(holder);
    others->second.erase(id);
    if (others->second.empty()) board.yielding_to.erase(others);
  }
  board.running.erase(entry);
}

}  // namespace muster::sched
