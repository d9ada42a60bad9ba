#pragma once

#include <optional>

#include "sched/board.h"
#include "sched/decision.h"

// Defragmenting: a claim whose victims all save their work, and all have somewhere else to go at once.
namespace muster::sched {

// While it lives, the job's nodes are as if it had left them.
class Vacated {
 public:
  Vacated(Board& board, const Running& job);
  Vacated(const Vacated&) = delete;
  Vacated& operator=(const Vacated&) = delete;
  ~Vacated();

 private:
  Board& board_;
  const Running& job_;
  std::vector<Occupant> places_;
};

// Holds that room for the job until it is in line again.
void keep_landing(Board& board, JobId job, Landing landing);

// If that lets the job start before `otherwise`, gives it its claim and keeps the room for those that move.
// Requires: no limit stops it.
[[nodiscard]] std::optional<Evict> try_moves(Board& board, Waiter& job, Instant otherwise);

// Notes the jobs there that have an ailing GPU and would lose nothing by leaving it.
void note_endangered(Board& board, const NodeSlot& node);
// If that job has somewhere to go at once, keeps that room for it. A gang may stay on its sound nodes.
[[nodiscard]] std::optional<Evict> try_rescue(Board& board, JobId id);

// Gives each job that has left its old place a claim on its new one, or frees that if the job is gone. Finds
// a new place for each that has lost it to a restart.
void claim_landings(Board& board);

}  // namespace muster::sched
