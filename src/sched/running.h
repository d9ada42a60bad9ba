#pragma once

#include "sched/board.h"

// Keeps the nodes, the accounts and the line in step as attempts begin and end. So usage is always the sum of
// what live attempts hold.
namespace muster::sched {

void add_running(Board& board, const Job& job);
void mark_stopping(Board& board, const Job& job);
void remove_running(Board& board, JobId id);

}  // namespace muster::sched
