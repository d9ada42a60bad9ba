#pragma once

#include <optional>
#include <string>

#include "control/state.h"

// What budgets do to jobs. A spent one keeps them out of line or puts them last, and never stops one that
// runs.
namespace muster::control {

// For the present policy, from the book and the attempts that run.
void open_purses(State& state);
// Requires: the attempt is the job's last, and `begin` was called for it.
void settle_attempt(State& state, const Job& job, Instant end);
// Moves the jobs of each purse that has run out, or has been filled again.
void review_budgets(State& state);

// Brings one job's place into line with its budgets and its deadline. It need not wait, nor exist.
void line_up_anew(State& state, JobId id);

// What is done to the waiting job. kWarn is nothing.
[[nodiscard]] WhenSpent penalty_on(const State& state, const Job& job);
// A sentence about that, or about a budget that is near its end.
[[nodiscard]] std::optional<std::string> budget_remark(const State& state, const Job& job);

}  // namespace muster::control
