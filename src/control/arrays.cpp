#include "control/arrays.h"

#include <fmt/core.h>

#include "control/waiting.h"

namespace muster::control {
namespace {

void end_if_done(State& state, JobId id, Instant at) {
  Job& array = state.edit(id);
  const ArrayProgress& progress = *array.array;
  const std::int64_t size = array.spec->array->size();
  if (progress.ended() < size) return;

  JobState final_state = JobState::kCompleted;
  if (array.cancelling) {
    final_state = JobState::kCancelled;
  } else if (progress.completed < size) {
    final_state = progress.failed > 0 ? JobState::kFailed : JobState::kCancelled;
    array.message = fmt::format("of {} elements, {} failed and {} were cancelled", size, progress.failed,
                                progress.cancelled);
  }
  end_job(state, id, final_state, at);
}

}  // namespace

bool at_cap(const Job& array) {
  const auto& cap = array.spec->array->most_running;
  return cap && array.array->running >= *cap;
}

JobId make_element(State& state, JobId array, std::int64_t position) {
  Job& parent = state.edit(array);
  ArrayProgress& progress = *parent.array;
  invariant(!progress.has_made(position), "an element is made once");
  progress.made_early.insert(position);
  while (progress.made_early.erase(progress.next_position) > 0) ++progress.next_position;

  const Job& element = state.jobs.insert(fresh_element(parent, position));
  state.changed_jobs.insert(element.id);
  track(state, element);
  return element.id;
}

void mark_ready(State& state, const Job& element, bool ready) {
  std::set<JobId>& all = state.arrays.at(element.element->array).ready;
  if (ready) {
    all.insert(element.id);
  } else {
    all.erase(element.id);
  }
}

void feed_array(State& state, JobId array) {
  ArrayRun& run = state.arrays.at(array);
  std::optional<JobId> next;
  if (const Job& parent = state.job(array);
      gate_of(parent) == Gate::kOpen && !parent.cancelling && !at_cap(parent)) {
    const std::int64_t position = parent.array->next_position;
    const bool unmade_first = position < parent.spec->array->size() &&
                              (run.ready.empty() || element_id(parent, position) < *run.ready.begin());
    if (unmade_first) run.ready.insert(make_element(state, array, position));
    if (!run.ready.empty()) next = *run.ready.begin();
  }
  if (next == run.queued) return;

  if (run.queued) state.scheduler.withdraw(*run.queued);
  const Job& parent = state.job(array);
  if (next)
    stand_in_line(state, *next, parent.spec->array->size() - parent.array->ended() - parent.array->running);
  run.queued = next;
}

void hand_hold_to_elements(State& state, JobId array) {
  while (state.job(array).array->next_position < state.job(array).spec->array->size())
    make_element(state, array, state.job(array).array->next_position);
  for (const JobId id : state.arrays.at(array).live) {
    if (state.job(id).state != JobState::kPending || state.job(id).hold) continue;
    state.edit(id).hold = state.job(array).hold;
    reconsider(state, id);
  }
  state.edit(array).hold.reset();
  reconsider(state, array);
}

void count_running(State& state, const Job& element, int change) {
  Job& array = state.edit(element.element->array);
  array.array->running += change;
  if (!array.array->first_start) array.array->first_start = state.now;
  array.state = JobState::kRunning;
}

void count_ended_element(State& state, JobId element) {
  const Job& job = state.job(element);
  const JobId array = job.element->array;
  ArrayProgress& progress = *state.edit(array).array;
  switch (job.state) {
    case JobState::kCompleted: ++progress.completed; break;
    case JobState::kCancelled: ++progress.cancelled; break;
    default: ++progress.failed;
  }
  state.arrays.at(array).live.erase(element);
  end_if_done(state, array, job.end.value_or(state.now));
}

std::vector<JobId> abandon_array(State& state, JobId array) {
  Job& parent = state.edit(array);
  const std::set<JobId>& elements = state.arrays.at(array).live;
  std::vector<JobId> live(elements.begin(), elements.end());
  parent.cancelling = true;
  parent.array->cancelled += parent.spec->array->size() - parent.array->ended() - std::ssize(live);
  feed_array(state, array);
  end_if_done(state, array, state.now);
  return live;
}

}  // namespace muster::control
