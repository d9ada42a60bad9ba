#pragma once

#include <functional>

#include "control/state.h"

// An attempt starts whole, is stopped as a unit, and frees its resources when its last task is gone.
namespace muster::control {

void start_attempt(State& state, sched::Start start);

// Puts on record who pays for its last attempt, and for which models, unless that has been done.
void note_who_pays(const State& state, Job& job);

// An attempt that fails there before it has been given anything. Requires: the job is in line.
void fail_unstarted(State& state, JobId id, const std::string& node, TaskEnd end);
// Takes up again what a restored job's live attempt holds.
void restore_attempt(State& state, const Job& job);

// Tells every live task to stop. The first order settles the outcome; a later one can still hurry them.
void stop_attempt(State& state, JobId id, const Stop& stop);

// With the job's own signal and grace.
[[nodiscard]] Stop usual_stop(const Job& job, Outcome outcome);
[[nodiscard]] StopTask order_for(const Stop& stop);
// It has done no useful work since then, or since an earlier time that is on record.
void note_halt(Attempt& attempt, Instant at);
// Stops it to make room. It runs again afterwards, unless it may not.
void displace(State& state, JobId id, Displacement why);
// The booking whose room it has been using is about to begin.
void leave_booking(State& state, JobId id);

// Applies a change to a job that runs, which the scheduler must hear of.
void rehold(State& state, JobId id, const std::function<void(Job&)>& change);
// Likewise for one that may move its time limit, and tells its nodes.
void retime(State& state, JobId id, const std::function<void(Job&)>& change);

// For the tasks of its live attempt that have not ended.
void order_task(State& state, const Job& job, int rank, const Effect::Order& order);
void order_all(State& state, const Job& job, const Effect::Order& order);

// Ends the live step at that position, which makes it history.
void close_step(State& state, Job& job, std::size_t position, TaskEnd end);

// Records a task's end. Requires: the task is live.
void end_task(State& state, const TaskId& task, TaskEnd end);

// Whether the cluster believes that this task is running on that node.
[[nodiscard]] bool is_live(const State& state, const std::string& node, const TaskId& task);

// How long a job waits after its `failures`-th failure.
[[nodiscard]] Duration backoff(Duration retry_delay, int failures);

}  // namespace muster::control
