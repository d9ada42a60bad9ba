#pragma once

#include <optional>
#include <string>

#include "model/job.h"
#include "model/node.h"

// Whose fault a failure is: the job's, its hardware's, or that of a node on which everyone's jobs fail.
namespace muster::control {

struct State;

// Settles the outcome, and the rank that failed first. Requires: every task has ended.
void judge(Attempt& attempt, const JobSpec& spec);
// Requires: it has been judged to have failed.
[[nodiscard]] std::string failure_message(const Attempt& attempt);

// Counts the job's last attempt for or against its nodes. Requires: it has been judged.
void keep_score(State& state, const Job& job);
[[nodiscard]] std::optional<std::string> grounds_for_quarantine(const State& state, const Node& node);

}  // namespace muster::control
