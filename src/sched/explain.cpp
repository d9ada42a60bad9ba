#include "sched/explain.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/text.h"
#include "sched/best_fit.h"

namespace muster::sched {
namespace {

std::string absences(const Supply& supply, const Shape& shape, Instant now) {
  const Absence* named = nullptr;
  int absent = 0;
  for (const KindSupply& stock : supply) {
    if (!stock.absent || !can_use(stock.kind, shape)) continue;
    absent += stock.total - stock.available;
    if (named == nullptr) named = &*stock.absent;
  }
  if (named == nullptr) return "the cluster no longer has such nodes";
  const std::string first =
      fmt::format("{} has been {} for {}", named->node, named->state, rounded(now - named->since));
  return absent == 1 ? first : fmt::format("{}, and {} more can't take work either", first, absent - 1);
}

// Says how near the cluster comes: by nodes for a gang, and by amounts for one task.
std::string shortfall(const Supply& supply, const Shape& shape, const Fit& fit) {
  int found = 0;
  for (const Pick& pick : fit.picks) found += pick.count;
  if (found > 0)
    return fmt::format("only {} {} that much free", counted(found, "node"), found == 1 ? "has" : "have");

  const GroupShape& group = shape.groups.front();
  std::optional<Resources> roomiest;
  Resources demand;
  for (const KindSupply& stock : supply) {
    const auto there = demand_on(stock.kind, group, shape.user);
    if (!there || stock.by_free.empty() || (roomiest && stock.by_free.rbegin()->first <= *roomiest)) continue;
    roomiest = stock.by_free.rbegin()->first;
    demand = *there;
  }
  if (!roomiest) return "no node has that much free";
  if (roomiest->gpus < demand.gpus) {
    return roomiest->gpus == Gpus{0} ? "no such GPU is free"
                                     : fmt::format("no node has more than {} free", roomiest->gpus.count);
  }
  return fmt::format("on the emptiest node it would take {} CPUs and {}, where {} and {} are free",
                     muster::to_text(demand.cpus), rounded(demand.memory),
                     muster::to_text(std::max(roomiest->cpus, MilliCpus{})),
                     rounded(std::max(roomiest->memory, Bytes{})));
}

std::optional<JobId> earliest_ahead(const Supply& supply, JobId job, const Shape& shape) {
  JobId earliest = job;
  for (const KindSupply& stock : supply) {
    if (stock.first_in_line && can_use(stock.kind, shape))
      earliest = std::min(earliest, *stock.first_in_line);
  }
  return earliest == job ? std::nullopt : std::optional(earliest);
}

}  // namespace

Reason explain(const Supply& supply, JobId job, const Shape& shape, Instant now) {
  if (!best_fit(supply, shape, Horizon::kOnceIdle).whole()) {
    return {.code = ReasonCode::kUnavailable,
            .text = fmt::format("needs {}; {}", to_text(shape), absences(supply, shape, now))};
  }
  if (const Fit fit = best_fit(supply, shape, Horizon::kNow); !fit.whole()) {
    return {.code = ReasonCode::kResources,
            .text = fmt::format("needs {}; {}", to_text(shape), shortfall(supply, shape, fit))};
  }
  const auto ahead = earliest_ahead(supply, job, shape);
  return {.code = ReasonCode::kPriority,
          .text = ahead ? fmt::format("it fits, but the room is held for job {}, which came first",
                                      muster::to_text(*ahead))
                        : "it fits, and is next to start"};
}

}  // namespace muster::sched
