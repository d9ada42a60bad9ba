#pragma once

#include "sched/board.h"

// Jobs that are to be near another, or apart from it. Where that one runs is a part of their shape.
namespace muster::sched {

// Those that it names, and those that run and are to be apart from it.
[[nodiscard]] std::vector<JobId> jobs_tied_to(const Board& board, JobId job, const JobSpec& spec);
[[nodiscard]] NodeFilter affinity_of(Board& board, JobId job, const JobSpec& spec);

// For as long as it waits.
void follow(Board& board, JobId job, const JobSpec& spec);
void unfollow(Board& board, JobId job, const JobSpec& spec);

// After the job has started, or has left its nodes. Returns whether that has changed any shape.
bool tell_followers(Board& board, JobId job, const JobSpec& spec);
// After a node has joined, or has changed its labels.
void note_new_domains(Board& board);

}  // namespace muster::sched
