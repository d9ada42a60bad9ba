#include "control/cluster.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "control/absence.h"
#include "control/attempts.h"
#include "control/bookings.h"
#include "control/budgets.h"
#include "control/deferral.h"
#include "control/fetches.h"
#include "control/gpu_faults.h"
#include "control/growth.h"
#include "control/job_commands.h"
#include "control/nodes.h"
#include "control/pods.h"
#include "control/reasons.h"
#include "control/rebuild.h"
#include "control/running_jobs.h"
#include "control/submission.h"
#include "control/turn.h"
#include "control/upkeep.h"
#include "control/waiting.h"
#include "model/config_doubts.h"
#include "model/text.h"

namespace muster::control {
namespace {

constexpr Duration kStoreLearnedEvery = 1min;
constexpr std::ptrdiff_t kArrivalsRecalled = 65'536;

std::unique_ptr<State> empty_state(const std::shared_ptr<const Policy>& policy,
                                   const std::vector<Booking>& bookings, const Learned& learned,
                                   Instant now) {
  auto state =
      std::make_unique<State>(now, policy, bookings, sched::Scheduler(policy, bookings, learned, now));
  for (const Booking& booking : bookings) set_booking_timer(*state, booking);
  return state;
}

void fire(State& state, const Timer& timer) {
  switch (timer.kind) {
    case Timer::Kind::kNodeGrace: check_absent_node(state, timer.name); break;
    case Timer::Kind::kStuckTasks: write_off_stuck_tasks(state, timer.name); break;
    case Timer::Kind::kBookingOver: std::ignore = unbook(state, timer.name); break;
    case Timer::Kind::kAgeing: age(state, timer.job); break;
    case Timer::Kind::kLeaveBooking: leave_booking(state, timer.job); break;
    case Timer::Kind::kTerms: line_up_anew(state, timer.job); break;
    case Timer::Kind::kService: state.workflows.services_to_tend.insert(timer.name); break;
    case Timer::Kind::kRelax: relax(state, timer.job); break;
    case Timer::Kind::kBegin:
      // The time may have been changed since, or the job cancelled.
      if (const Job* job = state.jobs.find(timer.job);
          job != nullptr && job->not_before.unboxed() == timer.at) {
        state.edit(timer.job).not_before.reset();
        reconsider(state, timer.job);
      }
      break;
    case Timer::Kind::kRetry:
      state.edit(timer.job).retry_at.reset();
      reconsider(state, timer.job);
      break;
    case Timer::Kind::kTimeLimit:
      if (const Job& job = state.job(timer.job); !job.attempts.back().stop)
        stop_attempt(state, job.id, usual_stop(job, Outcome::kTimeout));
      break;
  }
}

void carry_out(State& state, sched::Decision decision) {
  if (auto* start = std::get_if<sched::Start>(&decision)) start_attempt(state, std::move(*start));
  if (const auto* stage = std::get_if<sched::Stage>(&decision)) order_fetches(state, *stage);
  if (auto* evict = std::get_if<sched::Evict>(&decision)) {
    for (sched::Victim& victim : evict->victims) displace(state, victim.job, std::move(victim.why));
  }
}

Instant deferrals_due(const State& state) {
  return state.deferred.empty() ? Instant::max() : state.deferrals.due();
}
Instant pools_due(const State& state) {
  return state.config().pools.empty() ? Instant::max() : state.pools.review.due();
}

void drop_unwanted_forecasts(State& state) {
  for (const Optimize aim : {Optimize::kCarbon, Optimize::kCost}) {
    if (state.config().source_of(aim).empty()) state.grid.of(aim).reset();
  }
}

NodeStatus status_of(const State& state, const NodeState& slot) {
  NodeStatus status{.node = slot.node,
                    .use = state.scheduler.use_of(slot.node->name),
                    .tasks = {slot.tasks.begin(), slot.tasks.end()}};
  if (slot.node->hardware.runs_pods)
    std::erase_if(status.tasks,
                  [&](const TaskId& task) { return state.job(task.job).find_task(task)->is_freed; });
  return status;
}

}  // namespace

Cluster::Cluster(Config config, SavedCluster saved, Instant now) {
  if (saved.next_job == JobId{1} && saved.learned.usage.empty()) saved.learned.usage = config.past_usage;
  config.kubernetes.resources = resources_of_pods(saved.jobs, config);
  state_ = empty_state(std::make_shared<const Policy>(std::move(config)), saved.bookings, saved.learned, now);
  const Turn turn(*state_, now);
  state_->next_job = std::max(saved.next_job, state_->config().first_job_id);
  state_->spending = SpendingBook(saved.spending.empty() ? state_->config().past_spending : saved.spending);
  for (const PoolHistory& history : saved.pools) state_->pools.histories.emplace(history.pool, history);
  state_->grid = std::move(saved.grid);
  drop_unwanted_forecasts(*state_);
  for (Node& node : saved.nodes) restore_node(*state_, std::move(node));
  configure_nodes(*state_);
  state_->changed_nodes.clear();
  // Those before them would have faded from the mix of jobs anyway.
  for (const Job& job : saved.jobs | std::views::drop(std::max<std::ptrdiff_t>(
                                         std::ssize(saved.jobs) - kArrivalsRecalled, 0))) {
    if (!job.element) state_->scheduler.note_arrival(job);
  }
  restore_jobs(*state_, std::move(saved.jobs));
  state_->workflows.restore(saved.workflows);
}

Cluster::Cluster(const Picture& picture)
    : state_(empty_state(picture.policy, picture.bookings, picture.learned, picture.at)) {
  const Turn turn(*state_, picture.at);
  state_->scheduler.ignore_inputs();
  state_->next_job = picture.next_job;
  state_->spending = SpendingBook(picture.spending);
  state_->pools.histories = picture.pools;
  state_->grid = picture.grid;
  // A live cluster would get new ones.
  for (const Optimize aim : {Optimize::kCarbon, Optimize::kCost}) {
    if (const auto& forecast = picture.grid.of(aim); forecast && forecast->good_until > picture.at)
      state_->grid.of(aim) = std::make_shared<const GridForecast>(forecast->series);
  }
  if (!config().pools.empty()) index_declarations(*state_);
  for (const NodePtr& node : picture.nodes) copy_node(*state_, node);
  std::deque<Job> live;
  for (JobPtr job = picture.jobs.next({}); job; job = picture.jobs.next(job->id)) {
    if (!job->ended()) live.push_back(*job);
  }
  restore_jobs(*state_, std::move(live));
}

Cluster::Cluster(Cluster&&) noexcept = default;
Cluster& Cluster::operator=(Cluster&&) noexcept = default;
Cluster::~Cluster() = default;

Result<JobId> Cluster::submit(Submission submission, Instant now) {
  const Turn turn(*state_, now);
  return control::submit(*state_, std::move(submission));
}

Result<Job> Cluster::preview(Submission submission, Instant now) const {
  const Turn turn(*state_, now);
  return control::preview(*state_, std::move(submission));
}

JobId Cluster::skip_id() {
  return std::exchange(state_->next_job, JobId{std::to_underlying(state_->next_job) + 1});
}

Result<JobId> Cluster::cancel(const JobRef& job, const Actor& actor, const CancelOptions& options,
                              Instant now) {
  const Turn turn(*state_, now);
  return control::cancel(*state_, job, actor, options);
}

Result<JobId> Cluster::hold(const JobRef& job, const Actor& actor, Instant now) {
  const Turn turn(*state_, now);
  return control::hold(*state_, job, actor);
}

Result<JobId> Cluster::release(const JobRef& job, const Actor& actor, Instant now) {
  const Turn turn(*state_, now);
  return control::release(*state_, job, actor);
}

Result<JobId> Cluster::update(const JobRef& job, const JobChange& change, const Actor& actor, Instant now,
                              const History& history) {
  const Turn turn(*state_, now);
  return control::update(*state_, job, change, actor, history);
}

Result<JobId> Cluster::checkpointed(const JobRef& job, const Actor& actor, Instant now) {
  const Turn turn(*state_, now);
  return control::checkpointed(*state_, job, actor);
}

void Cluster::note_stall(JobId job, int attempt, std::optional<Stall> stall, Instant now) {
  const Turn turn(*state_, now);
  control::note_stall(*state_, job, attempt, stall);
}

Result<JobId> Cluster::signal(const JobRef& job, const Actor& actor, const SignalOrder& order, Instant now) {
  const Turn turn(*state_, now);
  return control::signal(*state_, job, actor, order);
}

Result<JobId> Cluster::requeue(const JobRef& job, const Actor& actor, bool and_hold, Instant now) {
  const Turn turn(*state_, now);
  return control::requeue(*state_, job, actor, and_hold);
}

Result<JobId> Cluster::set_suspended(const JobRef& job, const Actor& actor, bool suspended, Instant now) {
  const Turn turn(*state_, now);
  return control::set_suspended(*state_, job, actor, suspended);
}

Result<JobId> Cluster::finish(const JobRef& job, const Actor& actor, TaskEnd result, Instant now) {
  const Turn turn(*state_, now);
  return control::finish(*state_, job, actor, std::move(result));
}

Result<Step> Cluster::start_step(const JobRef& job, const Actor& actor, const StepRequest& request,
                                 Instant now) {
  const Turn turn(*state_, now);
  return control::start_step(*state_, job, actor, request);
}

Result<JobId> Cluster::end_step(const JobRef& job, const Actor& actor, const StepRef& step, TaskEnd end,
                                Instant now) {
  const Turn turn(*state_, now);
  return control::end_step(*state_, job, actor, step, std::move(end));
}

Result<JobId> Cluster::cancel_step(const JobRef& job, const Actor& actor, const StepRef& step,
                                   const CancelOptions& options, Instant now) {
  const Turn turn(*state_, now);
  return control::cancel_step(*state_, job, actor, step, options);
}

void Cluster::node_connected(const std::string& name, NodeReport report, std::span<const TaskStatus> tasks,
                             Instant now) {
  const Turn turn(*state_, now);
  control::node_connected(*state_, name, std::move(report), tasks);
}

void Cluster::node_disconnected(const std::string& name, Instant now) {
  const Turn turn(*state_, now);
  control::node_disconnected(*state_, name);
}

bool Cluster::may_be_cut_off(const std::string& node) const { return control::may_be_cut_off(*state_, node); }

void Cluster::node_failed(const std::string& name, Instant now) {
  const Turn turn(*state_, now);
  control::node_disconnected(*state_, name);
  give_up_on(*state_, name, "failed");
}

void Cluster::task_ended(const std::string& node, const TaskId& task, TaskEnd end, Instant now) {
  const Turn turn(*state_, now);
  node_reported_end(*state_, node, task, std::move(end));
}

void Cluster::note_cached(const std::string& node, std::vector<std::string> keys) {
  control::note_cached(*state_, node, std::move(keys));
}

Result<> Cluster::revise(JobId job, JobSpec spec, Instant now) {
  const Turn turn(*state_, now);
  return control::revise(*state_, job, std::move(spec));
}

void Cluster::replace_pod(const TaskId& task, Pod pod, Instant now) {
  const Turn turn(*state_, now);
  control::replace_pod(*state_, task, std::move(pod));
}

void Cluster::undo_start(JobId job, const std::string& why, Instant now) {
  const Turn turn(*state_, now);
  control::undo_start(*state_, job, why);
}

void Cluster::shield(JobId job, bool is_shielded, Instant now) {
  const Turn turn(*state_, now);
  control::shield(*state_, job, is_shielded);
}

void Cluster::reprieve(JobId job, Instant now) {
  const Turn turn(*state_, now);
  control::reprieve(*state_, job);
}

void Cluster::set_outsiders(const std::string& node, std::vector<Outsider> outsiders, Instant now) {
  const Turn turn(*state_, now);
  control::set_outsiders(*state_, node, std::move(outsiders));
}

void Cluster::node_health_changed(const std::string& name, NodeHealth health, Instant now) {
  const Turn turn(*state_, now);
  control::node_health_changed(*state_, name, std::move(health));
}

Result<> Cluster::drain(const std::string& node, std::string reason, const Actor& actor, Instant now) {
  const Turn turn(*state_, now);
  return control::drain(*state_, node, std::move(reason), actor);
}

Result<> Cluster::resume(const std::string& node, const Actor& actor, Instant now) {
  const Turn turn(*state_, now);
  return control::resume(*state_, node, actor);
}

Result<> Cluster::remove_node(const std::string& node, const Actor& actor, Instant now) {
  const Turn turn(*state_, now);
  return control::remove_node(*state_, node, actor);
}

Result<> Cluster::clear_health(const std::string& node, const Actor& actor, Instant now) {
  const Turn turn(*state_, now);
  return control::clear_health(*state_, node, actor);
}

Result<> Cluster::revoke(const std::string& node, const Actor& actor, Instant now) {
  const Turn turn(*state_, now);
  return control::revoke(*state_, node, actor);
}

Result<> Cluster::declare_lost(const std::string& node, const Actor& actor, Instant now) {
  const Turn turn(*state_, now);
  return control::declare_lost(*state_, node, actor);
}

Result<> Cluster::reboot(const RebootOrder& order, const Actor& actor, Instant now) {
  const Turn turn(*state_, now);
  return order_reboots(*state_, order, actor);
}

Result<> Cluster::reconfigure(Config config, Instant now) {
  const Turn turn(*state_, now);
  config.kubernetes.resources = state_->config().kubernetes.resources;
  auto policy = std::make_shared<const Policy>(std::move(config));
  for (const auto& [queue, live] : std::map(state_->live_in_queue.begin(), state_->live_in_queue.end())) {
    if (policy->leaf_for(queue, {}) || !state_->policy->leaf_for(queue, {})) continue;
    return fail(
        ErrorCode::kConflict,
        fmt::format("in the new configuration no job can be in queue '{}', which still holds {}", queue,
                    counted(live, "job")),
        "keep it as a leaf until they have ended, or move those that wait with `muster update --queue`");
  }
  for (const Booking& booking : state_->bookings) {
    for (const std::string& queue : booking.open_to.queues) {
      if (policy->find_queue(queue) != nullptr || state_->policy->find_queue(queue) == nullptr) continue;
      return fail(ErrorCode::kConflict,
                  fmt::format("the new configuration has no queue '{}', which the reservation '{}' is for",
                              queue, booking.name),
                  "delete the reservation first");
    }
  }
  for (const auto& [name, slot] : state_->nodes.in_order())
    MUSTER_TRY(check_keeps_machine(*policy, *slot.node));
  rebuild_scheduler(*state_, std::move(policy));
  drop_unwanted_forecasts(*state_);
  return {};
}

Result<Booking> Cluster::book(const BookingRequest& request, const Actor& actor, Instant now) {
  const Turn turn(*state_, now);
  return control::book(*state_, request, actor);
}

Result<Booking> Cluster::unbook(const std::string& name, Instant now) {
  const Turn turn(*state_, now);
  return control::unbook(*state_, name);
}

bool Cluster::decide(Instant now, int work) {
  State& state = *state_;
  for (; work > 0; --work) {
    const Turn turn(state, now);
    if (!state.timers.empty() && state.timers.begin()->at <= now) {
      const Timer due = *state.timers.begin();
      state.timers.erase(state.timers.begin());
      fire(state, due);
    } else if (state.purses.next_review().value_or(sched::kSomeDay) <= now) {
      review_budgets(state);
    } else if (std::exchange(state.check_bookings, false)) {
      mend_bookings(state);
    } else if (deferrals_due(state) <= now) {
      review_deferrals(state);
    } else if (state.scheduler.awake()) {
      carry_out(state, state.scheduler.try_next());
      state.pools.review.stir();
    } else if (!state.last_chances.empty() && state.last_chances.begin()->first <= now) {
      stop_waiting(state, state.last_chances.extract(state.last_chances.begin()).value().second);
    } else if (pools_due(state) <= now) {
      review_pools(state);
    } else {
      return false;
    }
  }
  return true;
}

std::optional<Instant> Cluster::next_timer() const {
  Instant next = state_->scheduler.next_wake().value_or(sched::kSomeDay);
  if (!state_->timers.empty()) next = std::min(next, state_->timers.begin()->at);
  next = std::min(next, state_->purses.next_review().value_or(sched::kSomeDay));
  if (!state_->last_chances.empty()) next = std::min(next, state_->last_chances.begin()->first);
  next = std::min(
      {next, std::max(deferrals_due(*state_), state_->now), std::max(pools_due(*state_), state_->now)});
  return next >= sched::kSomeDay ? std::nullopt : std::optional(next);
}

Output Cluster::take_output() {
  State& state = *state_;
  Output output{.changes = {.next_job = state.next_job}, .effects = std::exchange(state.effects, {})};
  state.taken_back.clear();
  Changes& changes = output.changes;
  changes.ended_steps = std::exchange(state.ended_steps, {});
  changes.ended_attempts = std::exchange(state.ended_attempts, {});
  changes.budget_news = std::exchange(state.budget_news, {});
  for (const JobId id : std::exchange(state.submitted, {})) changes.submitted.push_back(state.jobs.share(id));
  for (const JobId id : std::exchange(state.changed_jobs, {})) changes.jobs.push_back(state.jobs.share(id));
  for (const std::string& name : std::exchange(state.changed_nodes, {})) {
    if (const NodeState* slot = state.nodes.find(name); slot != nullptr) {
      changes.nodes.push_back(slot->node);
    } else {
      changes.removed_nodes.push_back(name);
    }
  }
  state.workflows.take_changes(changes);
  changes.grid = std::exchange(state.new_grid, {});
  if (std::exchange(state.pools.has_changed, false)) {
    for (const auto& [name, history] : state.pools.histories) changes.pools.push_back(history);
    changes.rentals = std::exchange(state.pools.just_over, {});
  }
  if (std::exchange(state.changed_bookings, false)) changes.bookings = state.bookings;
  return output;
}

std::optional<Learned> Cluster::take_learned(bool at_once) {
  if (!at_once && state_->now < state_->learned_stored + kStoreLearnedEvery) return std::nullopt;
  state_->learned_stored = state_->now;
  return state_->scheduler.take_newly_learned();
}

std::vector<Spending> Cluster::take_spending() { return state_->spending.take_changed(); }

void Cluster::retire(JobId job) {
  invariant(state_->job(job).ended() && !state_->changed_jobs.contains(job), "a retired job's end is stored");
  state_->jobs.erase(job);
}

const Policy& Cluster::policy() const { return *state_->policy; }
const Job* Cluster::find(JobId job) const { return state_->jobs.find(job); }
std::int64_t Cluster::live_jobs() const { return state_->live; }
std::int64_t Cluster::node_count() const { return std::ssize(state_->nodes.in_order()); }
bool Cluster::knows(const JobRef& job) const { return record_of(*state_, job) != nullptr; }

std::optional<Reason> Cluster::reason(const Job& job, Instant now) const {
  const Turn turn(*state_, now);
  return reason_for(*state_, job);
}

std::optional<Duration> Cluster::expected_time(const Job& job) const {
  return job.ended() ? std::nullopt : state_->scheduler.expected_time(job);
}

std::optional<Instant> Cluster::reserved_start(JobId job) const {
  return state_->scheduler.reserved_start(job);
}

bool Cluster::has_claim(JobId job) const { return state_->scheduler.has_claim(job); }

std::vector<JobId> Cluster::promised() const { return state_->scheduler.promised(); }

bool Cluster::would_start(const Job& job, const JobChange& change) const {
  Result<JobSpec> spec = accept_change(*state_, job, change);
  if (!spec) return false;
  Job changed = job;
  changed.respecify(std::make_shared<const JobSpec>(std::move(*spec)));
  return penalty_on(*state_, changed) != WhenSpent::kStop && state_->scheduler.would_start(changed);
}

std::vector<std::string> Cluster::warnings(const Job& job) const {
  std::vector<std::string> all = warnings_for(*state_, job);
  if (std::optional<std::string> remark = budget_remark(*state_, job)) all.push_back(std::move(*remark));
  return all;
}

std::vector<std::string> Cluster::doubts() const {
  std::map<std::string, const Hardware*> nodes;
  for (const auto& [name, slot] : state_->nodes.in_order()) nodes.emplace(name, &slot.node->hardware);
  return doubts_about(config(), nodes);
}

NodePtr Cluster::find_node(const std::string& name) const {
  const NodeState* slot = state_->nodes.find(name);
  return slot == nullptr ? nullptr : slot->node;
}

Result<NodeStatus> Cluster::node(const std::string& name) const {
  MUSTER_TRY(check_exists(*state_, name));
  return status_of(*state_, state_->nodes.at(name));
}

std::vector<TaskId> Cluster::tasks_on(const std::string& name) const {
  const NodeState* slot = state_->nodes.find(name);
  return slot == nullptr ? std::vector<TaskId>() : std::vector(slot->tasks.begin(), slot->tasks.end());
}

std::vector<NodeStatus> Cluster::nodes(const std::string& after, std::size_t most) const {
  std::vector<NodeStatus> page;
  const NodeTable::InOrder& all = state_->nodes.in_order();
  for (auto slot = all.upper_bound(after); slot != all.end() && page.size() < most; ++slot) {
    page.push_back(status_of(*state_, slot->second));
  }
  return page;
}

std::vector<NodePtr> Cluster::all_nodes() const {
  std::vector<NodePtr> all;
  all.reserve(state_->nodes.in_order().size());
  for (const auto& [name, slot] : state_->nodes.in_order()) all.push_back(slot.node);
  return all;
}

Stranded Cluster::stranded() const { return state_->scheduler.stranded(); }
const std::vector<std::string>& Cluster::levels() const { return state_->scheduler.levels(); }

std::vector<QueueStatus> Cluster::queues(Instant now) const {
  const Turn turn(*state_, now);
  return state_->scheduler.queues();
}

std::vector<BudgetStatus> Cluster::budgets(Instant now) const { return state_->purses.all(now); }
const std::vector<Booking>& Cluster::bookings() const { return state_->bookings; }
std::vector<JobId> Cluster::jobs_in_the_way(const Booking& booking) const {
  return control::jobs_in_the_way(*state_, booking);
}
JobTable::Snapshot Cluster::snapshot() const { return state_->jobs.snapshot(); }

Picture Cluster::picture(Instant now) const {
  const Turn turn(*state_, now);
  return {.at = now,
          .policy = state_->policy,
          .next_job = state_->next_job,
          .jobs = snapshot(),
          .nodes = all_nodes(),
          .bookings = state_->bookings,
          .learned = state_->scheduler.learned(),
          .spending = config().budgets.empty() ? std::vector<Spending>()
                                               : state_->spending.all(now + config().calendar_offset),
          .pools = state_->pools.histories,
          .grid = state_->grid};
}

}  // namespace muster::control
