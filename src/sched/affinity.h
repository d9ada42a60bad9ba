#pragma once

#include "sched/board.h"

// Jobs that are to be near another, or apart from it. Where that one runs is a part of their shape.
namespace muster::sched {

// Those that it names, and those that run and are to be apart from it.
[[nodiscard]] std::vector<JobId> jobs_tied_to(const Board& board, JobId job, const JobSpec& spec);
// Sets the part of the job's shape that follows from where others run.
void add_affinity(Board& board, JobId job, const JobSpec& spec, Shape& shape);

// For as long as it waits.
void follow(Board& board, JobId job, const JobSpec& spec);
void unfollow(Board& board, JobId job, const JobSpec& spec);

// After the job has started, or has left its nodes. Returns whether that has changed any shape.
bool tell_followers(Board& board, JobId job, const JobSpec& spec);
// After pods have come or gone. Returns whether any job may fit where it did not, or has another shape.
bool follow_pods(Board& board);
// After a node has joined, or has changed its labels.
void note_new_domains(Board& board);

}  // namespace muster::sched
