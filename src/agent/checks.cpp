#include "agent/checks.h"

#include <algorithm>
#include <utility>

#include "agent/kept.h"
#include "format/records.h"
#include "model/text.h"
#include "os/clock.h"

namespace muster::agent {

const format::Record& record_of(format::Tag<Checks::Kept>) {
  using format::field;
  using T = Checks::Kept;
  static const format::Record kRecord{
      "Checks",
      {field<&T::checks>("checks"), field<&T::recheck>("recheck"), field<&T::failing>("failing"),
       field<&T::last_chore>("last_chore"), field<&T::chore_boot>("chore_boot")}};
  return kRecord;
}

namespace {

bool runs_at(const Check& check, Checks::Moment moment) {
  return moment == Checks::Moment::kBeforeJob ? check.before_job : check.after_job;
}

std::string text_of(const std::vector<Check>& checks) {
  return format::to_json(checks, format::JsonWriter::Style::kExact);
}

}  // namespace

Checks::Checks(net::Loop& loop, const Folders& folders, std::string node, std::function<void()> on_change)
    : loop_(loop),
      file_(folders.state + "/checks.json"),
      boot_id_(folders.boot_id),
      node_(std::move(node)),
      on_change_(std::move(on_change)),
      kept_(load_kept<Kept>(file_)) {
  if (const std::string boot = std::exchange(kept_.chore_boot, {}); !boot.empty() && kept_.last_chore) {
    kept_.last_chore->succeeded = boot != boot_id_;
    kept_.last_chore->output =
        boot == boot_id_ ? "the agent was restarted while it ran" : "the node restarted";
    keep(file_, kept_);
  }
  start_over();
}

void Checks::follow(const protocol::Care& care) {
  if (text_of(care.checks) != text_of(kept_.checks) || care.recheck != kept_.recheck) {
    kept_.checks = care.checks;
    kept_.recheck = care.recheck;
    std::erase_if(kept_.failing, [&](const FailedCheck& failed) {
      return std::ranges::count(care.checks, failed.name, &Check::name) == 0;
    });
    keep(file_, kept_);
    start_over();
    on_change_();
  }
  if (care.chore && !chore_ && (!kept_.last_chore || kept_.last_chore->ordered != care.chore->ordered))
    begin_chore(care);
}

// All that runs on a timer or has been failing runs now.
void Checks::start_over() {
  routines_.clear();
  for (const Check& check : kept_.checks) {
    Routine& routine = routines_.try_emplace(check.name, loop_).first->second;
    routine.is_owed = check.every || is_failing(check.name);
    if (routine.is_owed) run_alone(check);
  }
}

void Checks::schedule(const Check& check) {
  Routine& routine = routines_.at(check.name);
  std::optional<Duration> pause = check.every;
  if (is_failing(check.name)) pause = std::min(pause.value_or(kept_.recheck), kept_.recheck);
  if (pause && !routine.run) routine.next.after(*pause, [this, check] { run_alone(check); });
}

void Checks::run_alone(const Check& check) {
  Routine& routine = routines_.at(check.name);
  routine.run.emplace(loop_, call_of(check, {}),
                      [this, &routine, check](const net::Script::Outcome& outcome) {
                        routine.run.reset();
                        const bool was_owed = std::exchange(routine.is_owed, false);
                        take_outcome(check.name, outcome);
                        schedule(check);
                        if (was_owed) on_change_();
                      });
}

bool Checks::has_any(Moment moment) const {
  return std::ranges::any_of(kept_.checks, [&](const Check& check) { return runs_at(check, moment); });
}

void Checks::run_for_job(Moment moment, Environment about, const std::vector<std::string>& waived,
                         Done done) {
  const auto job = job_runs_.emplace(job_runs_.end());
  std::ranges::copy_if(kept_.checks, std::back_inserter(job->left), [&](const Check& check) {
    return runs_at(check, moment) && std::ranges::count(waived, check.name) == 0;
  });
  job->about = std::move(about);
  job->about["MUSTER_CHECK_WHEN"] = moment == Moment::kBeforeJob ? "before_job" : "after_job";
  job->done = std::move(done);
  go_on(job);
}

void Checks::go_on(std::list<JobRun>::iterator job) {
  const auto finish = [this, job](const std::optional<FailedCheck>& failure) {
    Done done = std::move(job->done);
    job_runs_.erase(job);
    done(failure);
  };
  if (job->left.empty()) {
    finish(std::nullopt);
    return;
  }
  job->run.emplace(loop_, call_of(job->left.front(), job->about),
                   [this, job, finish](const net::Script::Outcome& outcome) {
                     const std::optional<FailedCheck> failure = take_outcome(job->left.front().name, outcome);
                     job->left.pop_front();
                     failure ? finish(failure) : go_on(job);
                   });
}

std::optional<FailedCheck> Checks::take_outcome(const std::string& name,
                                                const net::Script::Outcome& outcome) {
  const auto check = std::ranges::find(kept_.checks, name, &Check::name);
  const auto known = std::ranges::find(kept_.failing, name, &FailedCheck::name);
  const bool was_failing = known != kept_.failing.end();
  if (check == kept_.checks.end() || (outcome.succeeded && !was_failing)) return std::nullopt;
  FailedCheck failure{.name = name, .output = outcome.text, .since = was_failing ? known->since : os::now()};
  if (was_failing && !outcome.succeeded && *known == failure) return failure;

  if (outcome.succeeded) {
    os::log("check '{check}' passes again", fmt::arg("check", name));
    kept_.failing.erase(known);
  } else if (was_failing) {
    *known = failure;
  } else {
    os::warn("check '{check}' failed: {why}", fmt::arg("check", name), fmt::arg("why", outcome.text));
    kept_.failing.push_back(failure);
    schedule(*check);
  }
  keep(file_, kept_);
  on_change_();
  return outcome.succeeded ? std::nullopt : std::optional(failure);
}

// It is on record before it runs, or a reboot would be ordered again after each boot.
void Checks::begin_chore(const protocol::Care& care) {
  const auto finish = [this](const net::Script::Outcome& outcome) {
    chore_.reset();
    kept_.last_chore->succeeded = outcome.succeeded;
    kept_.last_chore->output = outcome.text;
    kept_.chore_boot.clear();
    keep(file_, kept_);
    start_over();
    on_change_();
  };
  kept_.last_chore = ChoreResult{.ordered = care.chore->ordered};
  kept_.chore_boot = boot_id_;
  if (!keep(file_, kept_) || care.hook.words.empty()) {
    finish({.text = care.hook.words.empty() ? "it is no longer configured"
                                            : "the agent can't write to its state folder"});
    return;
  }
  std::vector<std::string> failing;
  failing.reserve(kept_.failing.size());
  for (const FailedCheck& check : kept_.failing) failing.push_back(check.name);
  os::log("running the {} hook", care.chore->kind == Chore::Kind::kRepair ? "repair" : "reboot");
  chore_.emplace(
      loop_,
      net::Script::Call{.words = care.hook.words,
                        .env = {{"MUSTER_NODE", node_}, {"MUSTER_FAILED_CHECKS", joined(failing, ",")}},
                        .timeout = care.hook_timeout},
      finish);
}

bool Checks::is_failing(const std::string& name) const {
  return std::ranges::count(kept_.failing, name, &FailedCheck::name) > 0;
}

// It has the agent's rights, so it gets none of the variables that a job chose.
net::Script::Call Checks::call_of(const Check& check, Environment env) const {
  env.insert({{"MUSTER_NODE", node_}, {"MUSTER_CHECK", check.name}, {"MUSTER_CHECK_WHEN", "timer"}});
  return {.words = check.command.words, .env = std::move(env), .timeout = check.timeout};
}

void Checks::add_to(NodeHealth& health) const {
  health.failing = kept_.failing;
  health.unchecked = std::ranges::any_of(routines_, [](const auto& entry) { return entry.second.is_owed; });
  if (!chore_) health.last_chore = kept_.last_chore;
}

}  // namespace muster::agent
