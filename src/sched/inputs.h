#pragma once

#include <optional>
#include <span>
#include <string>

#include "sched/board.h"
#include "sched/decision.h"

// A job with inputs starts only on nodes that have fetched them for it. They are sent to where it could start
// now, or else soonest; no room is kept meanwhile, so they may have to be sent to other nodes too.
namespace muster::sched {

// Sets the part of the job's shape that follows from where its inputs are.
void add_inputs(const Board& board, JobId submission, const JobSpec& spec, Shape& shape);
[[nodiscard]] inline bool awaits_inputs(const Waiter& job) {
  return job.shape->shape->has_inputs && !job.shape->shape->only_on;
}
[[nodiscard]] bool is_fetching(const Board& board, JobId submission);
// It fetches to room that is free, and so need evict nobody.
[[nodiscard]] bool has_room_in_view(const Board& board, const Waiter& job);
[[nodiscard]] Shape wherever_inputs_could_go(const Board& board, const Waiter& job);

// Where inputs may go if the job has no room now.
struct Prospects {
  bool by_evicting = false;
  bool by_waiting = false;
};
// Both give nothing if no node lacks them. The first prefers nodes whose caches have them.
[[nodiscard]] std::optional<Stage> try_stage(Board& board, const Waiter& job, Prospects prospects);
[[nodiscard]] std::optional<Stage> stage_at(Board& board, const Waiter& job, std::span<const Spot> spots);

// Follow each with `follow_inputs` for the job that stands in line.
void end_fetch(Board& board, JobId submission, const std::string& node, FetchResult result);
void forget_fetches(Board& board, JobId submission);
void follow_inputs(Board& board, Waiter& job);

}  // namespace muster::sched
