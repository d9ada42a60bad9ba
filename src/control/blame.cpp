#include "control/blame.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "control/nodes.h"
#include "model/text.h"

namespace muster::control {
namespace {

// Of the ranks that pass the test, the one where the trouble began. A rank that has had an error on its GPU
// may take longer to die than the peers that it takes with it.
template <class Test>
std::optional<int> first_where(const Attempt& attempt, Test test) {
  const auto order = [&](int rank) {
    const TaskEnd& end = *attempt.tasks[rank].end;
    return std::tuple(!end.gpu, end.at, rank != attempt.failed_rank);
  };
  std::optional<int> first;
  for (int rank = 0; rank < std::ssize(attempt.tasks); ++rank) {
    if (test(*attempt.tasks[rank].end, rank) && (!first || order(rank) < order(*first))) first = rank;
  }
  return first;
}

// A success, or a limit of the job's own, says nothing against its node.
bool could_be_the_nodes(const Attempt& attempt) {
  if (attempt.outcome != Outcome::kFailed || !attempt.failed_rank || attempt.result) return false;
  const TaskEnd& end = *attempt.deciding_task().end;
  return end.cause == Ending::kExited || end.cause == Ending::kNotStarted ||
         end.cause == Ending::kUnsupervised;
}

template <class Test>
void drop_strikes(State& state, const std::string& name, Test test) {
  const NodeState* slot = state.nodes.find(name);
  if (slot == nullptr || std::ranges::none_of(slot->node->strikes, test)) return;
  Node node = *slot->node;
  std::erase_if(node.strikes, test);
  amend(state, std::move(node));
}

// One user can supply only their part of the failures that it takes, and an array counts once.
void add_strike(State& state, const std::string& name, const Job& job) {
  const Quarantine& rule = state.config().health.quarantine;
  drop_strikes(state, name, [&](const Strike& strike) { return strike.at + rule.within <= state.now; });
  const Node& before = *state.nodes.at(name).node;
  const int part = (rule.failures + rule.users - 1) / rule.users;
  if (std::ssize(before.strikes) >= 2 * std::int64_t{rule.failures} ||
      std::ranges::count(before.strikes, job.submission(), &Strike::submission) > 0 ||
      std::ranges::count(before.strikes, job.owner.uid, &Strike::user) >= part)
    return;
  Node node = before;
  node.strikes.push_back({.submission = job.submission(), .user = job.owner.uid, .at = state.now});
  amend(state, std::move(node));
}

bool matters(const Attempt& attempt, const JobSpec& spec, const TaskEnd& end, int rank) {
  return rank == attempt.failed_rank || (end.cause != Ending::kReplaced &&
                                         spec.groups[attempt.tasks[rank].group].ends_job != EndsJob::kNever);
}

// Where the work is in steps, the program only hears that one has failed. That step's node knows why.
void blame_the_first_to_fail(Attempt& attempt, const JobSpec& spec) {
  const auto failed_by_itself = [&](const TaskEnd& end, int rank) {
    if (spec.runs_on != RunsOn::kAll) return end.cause == Ending::kOutOfMemory || end.gpu;
    return !end.succeeded() && (end.cause != Ending::kStopped || end.gpu) &&
           matters(attempt, spec, end, rank);
  };
  if (const std::optional<int> first = first_where(attempt, failed_by_itself)) attempt.failed_rank = first;
}

// Tasks that were stopped because another group had completed the job still send their outputs.
void fail_for_unsent_outputs(Attempt& attempt, const JobSpec& spec) {
  if (!attempt.last_word || spec.staging.outputs.empty()) return;
  attempt.failed_rank = first_where(attempt, [&](const TaskEnd& end, int rank) {
    return end.cause == Ending::kUnprepared &&
           spec.groups[attempt.tasks[rank].group].ends_job != EndsJob::kNever;
  });
  if (attempt.failed_rank) attempt.outcome = Outcome::kFailed;
}

}  // namespace

void judge(Attempt& attempt, const JobSpec& spec) {
  attempt.outcome = attempt.stop ? attempt.stop->outcome : Outcome::kCompleted;
  const auto counts = [&](const TaskEnd& end, int rank) { return matters(attempt, spec, end, rank); };
  const auto lost = first_where(attempt, [&](const TaskEnd& end, int rank) {
    return is_hardwares_fault(end.cause) && counts(end, rank);
  });

  fail_for_unsent_outputs(attempt, spec);

  // The server may learn late of tasks that had ended by themselves, before they were told to stop.
  const auto was_interrupted = [&](const TaskEnd& end, int rank) {
    // Its node names an error of its GPU even if it survived that, and ran to its limit.
    const bool has_survived = end.cause == Ending::kGpuFault && attempt.outcome == Outcome::kTimeout &&
                              end.at >= attempt.start + attempt.suspended_for + spec.time.value_or(0s);
    return spec.has_program_on(rank) &&
           (end.cause == Ending::kStopped || end.cause == Ending::kTimedOut || has_survived);
  };
  const bool was_cut_short = attempt.outcome == Outcome::kTimeout || is_displacement(attempt.outcome) ||
                             attempt.was_stopped_for_stalling() ||
                             (attempt.outcome == Outcome::kNodeFailed && !lost);
  if (was_cut_short && spec.runs_on != RunsOn::kNone && !first_where(attempt, was_interrupted)) {
    attempt.failed_rank = first_where(attempt, [&](const TaskEnd& end, int rank) {
      return spec.has_program_on(rank) && !end.succeeded() && counts(end, rank);
    });
    attempt.outcome = attempt.failed_rank ? Outcome::kFailed : Outcome::kCompleted;
    attempt.stall.reset();
  }
  if (attempt.outcome == Outcome::kFailed && !attempt.was_stopped_for_stalling())
    blame_the_first_to_fail(attempt, spec);
  // Ranks fail when a peer's node dies, long before that node is declared lost.
  if (lost && (attempt.outcome == Outcome::kFailed || attempt.outcome == Outcome::kNodeFailed ||
               is_displacement(attempt.outcome))) {
    attempt.outcome = Outcome::kNodeFailed;
    attempt.failed_rank = lost;
  }
}

std::string failure_message(const Attempt& attempt) {
  if (attempt.outcome == Outcome::kFailed && attempt.was_stopped_for_stalling())
    return "stalled: " + attempt.stall->text(*attempt.halted);
  const Task& task = attempt.deciding_task();
  if (attempt.tasks.size() == 1) return task.end->message;
  return fmt::format("rank {} on {}: {}", attempt.failed_rank.value_or(0), task.node, task.end->message);
}

void keep_score(State& state, const Job& job) {
  if (job.spec->is_of_pods()) return;  // A namespace is no user, and Kubernetes looks after its nodes.
  const Attempt& last = job.attempts.back();
  if (last.outcome == Outcome::kCompleted) {
    for (const Task& task : last.tasks) drop_strikes(state, task.node, [](const Strike&) { return true; });
  }
  if (!could_be_the_nodes(last) || state.config().health.quarantine.failures == 0) return;

  // A job that has failed on another node too is broken, and clears both.
  const std::string& name = last.deciding_task().node;
  bool fails_anywhere = false;
  for (const Attempt& attempt : job.attempts) {
    if (!could_be_the_nodes(attempt) || attempt.deciding_task().node == name) continue;
    fails_anywhere = true;
    drop_strikes(state, attempt.deciding_task().node,
                 [&](const Strike& strike) { return strike.submission == job.submission(); });
  }
  if (!fails_anywhere) add_strike(state, name, job);
}

std::optional<std::string> grounds_for_quarantine(const State& state, const Node& node) {
  const Quarantine& rule = state.config().health.quarantine;
  std::set<Uid> users;
  std::vector<std::string> jobs;
  for (const Strike& strike : node.strikes) {
    if (strike.at + rule.within <= state.now) continue;
    users.insert(strike.user);
    jobs.push_back(to_text(strike.submission));
  }
  if (rule.failures == 0 || std::ssize(jobs) < rule.failures || std::ssize(users) < rule.users)
    return std::nullopt;
  return fmt::format("quarantined: jobs {}, of {} users, have failed here in a row", listed(jobs),
                     users.size());
}

}  // namespace muster::control
