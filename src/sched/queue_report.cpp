#include "sched/queue_report.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "sched/quota.h"

namespace muster::sched {
namespace {

Quantities quantities_of(const Board& board, const Tally& tally) {
  Quantities all;
  for (std::uint32_t number = 0; number < board.dimensions.size(); ++number) {
    const auto dimension = static_cast<Dimension>(number);
    if (dimension == Dimension::kJobs || (dimension > Dimension::kJobs && tally[dimension] == 0)) continue;
    all.emplace(board.dimensions.name(dimension), quantity_of(board, dimension, tally[dimension]));
  }
  return all;
}

// Borrowing has a meaning only for what someone is guaranteed.
Quantities borrowed_by(const Board& board, const Account& queue) {
  Quantities borrowed;
  for (const Account* sibling : queue.parent->children) {
    for (const auto& [dimension, count] : sibling->guarantee) {
      const std::int64_t beyond =
          std::max<std::int64_t>(queue.used[dimension] - queue.guarantee[dimension], 0);
      borrowed.emplace(board.dimensions.name(dimension), quantity_of(board, dimension, beyond));
    }
  }
  return borrowed;
}

}  // namespace

Quantity quantity_of(const Board& board, Dimension dimension, std::int64_t count) {
  const bool is_size = dimension == Dimension::kMemory ||
                       board.policy->sample_of(board.dimensions.name(dimension)).value_or(Quantity{}).is_size;
  return {.count = count, .is_size = is_size};
}

std::vector<QueueStatus> report_queues(Board& board) {
  std::vector<Tally> demand(board.policy->queues().size());
  const auto add = [&](const Waiter& job, std::int64_t jobs) {
    if (std::ranges::any_of(job.shape->offers, [](const auto& offers) { return offers.empty(); })) return;
    const Charge charge = likely_charge(job, job.shape->offers);
    for (const Account* queue : job.path->queues) demand[queue->queue->index].add(charge, jobs);
  };
  board.line.for_each_class(add);
  for (const Waiter* job : board.promised) add(*job, job->stands_for);

  std::vector<QueueStatus> report;
  for (const Queue& queue : board.policy->queues() | std::views::drop(1)) {
    const Account& account = board.accounts.of(queue);
    const std::array<double, 3> past = board.accounts.past_of(account, board.now);
    report.push_back({.name = queue.name(),
                      .parent = queue.parent->name(),
                      .order = queue.order(),
                      .weight = queue.config->weight,
                      .guarantee = queue.config->guarantee,
                      .limit = queue.config->limit,
                      .used = quantities_of(board, account.used),
                      .borrowed = borrowed_by(board, account),
                      .demand = quantities_of(board, demand[queue.index]),
                      .past = {{"gpus", {std::llround(past[0])}},
                               {"cpus", {std::llround(past[1])}},
                               {"memory", {std::llround(past[2]), true}}},
                      .running = account.used[Dimension::kJobs] / Quantity::kOne,
                      .waiting = demand[queue.index][Dimension::kJobs] / Quantity::kOne});
  }
  return report;
}

}  // namespace muster::sched
