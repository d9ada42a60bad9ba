#include "control/cluster.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "control/arrays.h"
#include "control/attempts.h"
#include "control/job_commands.h"
#include "control/nodes.h"
#include "control/state.h"
#include "control/waiting.h"
#include "model/text.h"

namespace muster::control {
namespace {

// The span of one command: it runs at `now`, and leaves no end of a job unpropagated.
class Step {
 public:
  Step(State& state, Instant now) : state_(state) { state.now = now; }
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  ~Step() { settle(state_); }

 private:
  State& state_;
};

void fire(State& state, const Timer& timer) {
  switch (timer.kind) {
    case Timer::Kind::kNodeGrace: give_up_on(state, timer.node); break;
    case Timer::Kind::kRetry:
      state.edit(timer.job).retry_at.reset();
      reconsider(state, timer.job);
      break;
    case Timer::Kind::kTimeLimit:
      if (const Job& job = state.job(timer.job); !job.attempts.back().stop) {
        stop_attempt(
            state, job.id,
            {.outcome = Outcome::kTimeout, .signal = job.spec->stop_signal, .grace = job.spec->grace});
      }
      break;
  }
}

void restore_jobs(State& state, std::vector<Job> saved) {
  std::vector<JobId> unqueued;
  for (Job& record : saved) {
    const Job& job = state.jobs.insert(std::move(record));
    const bool running = job.live_attempt() != nullptr;
    track(state, job);
    if (running) restore_attempt(state, job);
    if (job.element) mark_ready(state, job, !running && gate_of(job) == Gate::kOpen);
    if (!running && !job.element) unqueued.push_back(job.id);
  }
  // An array chooses among its elements, so it waits until they are all back.
  for (const JobId id : unqueued) reconsider(state, id);
}

NodeStatus status_of(const State& state, const NodeState& slot) {
  return {.node = slot.node,
          .held = state.scheduler.held_on(slot.node->name),
          .tasks = {slot.tasks.begin(), slot.tasks.end()}};
}

}  // namespace

Cluster::Cluster(Config config, SavedCluster saved, Instant now) : state_(std::make_unique<State>()) {
  const Step step(*state_, now);
  state_->next_job = saved.next_job;
  state_->config.node_grace = config.node_grace;
  for (Node& node : saved.nodes) restore_node(*state_, std::move(node));
  configure_nodes(*state_, std::move(config));
  state_->changed_nodes.clear();
  restore_jobs(*state_, std::move(saved.jobs));
}

Cluster::Cluster(Cluster&&) noexcept = default;
Cluster& Cluster::operator=(Cluster&&) noexcept = default;
Cluster::~Cluster() = default;

Result<JobId> Cluster::submit(Submission submission, Instant now) {
  const Step step(*state_, now);
  return control::submit(*state_, std::move(submission));
}

Result<JobId> Cluster::cancel(const JobRef& job, const Actor& actor, const CancelOptions& options,
                              Instant now) {
  const Step step(*state_, now);
  return control::cancel(*state_, job, actor, options);
}

Result<JobId> Cluster::hold(const JobRef& job, const Actor& actor, Instant now) {
  const Step step(*state_, now);
  return control::hold(*state_, job, actor);
}

Result<JobId> Cluster::release(const JobRef& job, const Actor& actor, Instant now) {
  const Step step(*state_, now);
  return control::release(*state_, job, actor);
}

void Cluster::node_connected(const std::string& name, NodeReport report, std::span<const TaskStatus> tasks,
                             Instant now) {
  const Step step(*state_, now);
  control::node_connected(*state_, name, std::move(report), tasks);
}

void Cluster::node_disconnected(const std::string& name, Instant now) {
  const Step step(*state_, now);
  control::node_disconnected(*state_, name);
}

void Cluster::task_ended(const std::string& node, const TaskId& task, TaskEnd end, Instant now) {
  const Step step(*state_, now);
  node_reported_end(*state_, node, task, std::move(end));
}

Result<> Cluster::drain(const std::string& node, std::string reason, const Actor& actor, Instant now) {
  const Step step(*state_, now);
  return control::drain(*state_, node, std::move(reason), actor);
}

Result<> Cluster::resume(const std::string& node, const Actor& actor, Instant now) {
  const Step step(*state_, now);
  return control::resume(*state_, node, actor);
}

Result<> Cluster::remove_node(const std::string& node, const Actor& actor, Instant now) {
  const Step step(*state_, now);
  return control::remove_node(*state_, node, actor);
}

Result<> Cluster::reconfigure(Config config, Instant now) {
  const Step step(*state_, now);
  const auto has_queue = [](const Config& in, const std::string& name) {
    return std::ranges::count(in.queues, name, &QueueConfig::name) > 0;
  };
  for (const auto& [queue, live] : state_->live_in_queue) {
    if (has_queue(config, queue) || !has_queue(state_->config, queue)) continue;
    return fail(ErrorCode::kConflict,
                fmt::format("the new configuration has no queue '{}', which still holds {}", queue,
                            counted(live, "job")),
                "keep the queue until they have ended");
  }
  configure_nodes(*state_, std::move(config));
  return {};
}

bool Cluster::decide(Instant now, int work) {
  State& state = *state_;
  const auto timer_due = [&] { return !state.timers.empty() && state.timers.begin()->at <= now; };
  for (; work > 0 && (timer_due() || state.scheduler.awake()); --work) {
    const Step step(state, now);
    if (timer_due()) {
      fire(state, state.timers.extract(state.timers.begin()).value());
    } else if (auto start = state.scheduler.try_next()) {
      start_attempt(state, std::move(*start));
    }
  }
  return timer_due() || state.scheduler.awake();
}

std::optional<Instant> Cluster::next_timer() const {
  return state_->timers.empty() ? std::nullopt : std::optional(state_->timers.begin()->at);
}

Output Cluster::take_output() {
  State& state = *state_;
  Output output{.changes = {.next_job = state.next_job}, .effects = std::exchange(state.effects, {})};
  Changes& changes = output.changes;
  const JobTable::Snapshot jobs = state.jobs.snapshot();
  for (const JobId id : std::exchange(state.submitted, {})) changes.submitted.push_back(jobs.find(id));
  for (const JobId id : std::exchange(state.changed_jobs, {})) changes.jobs.push_back(jobs.find(id));
  for (const std::string& name : std::exchange(state.changed_nodes, {})) {
    if (const auto slot = state.nodes.find(name); slot != state.nodes.end()) {
      changes.nodes.push_back(slot->second.node);
    } else {
      changes.removed_nodes.push_back(name);
    }
  }
  return output;
}

void Cluster::retire(JobId job) {
  invariant(state_->job(job).ended() && !state_->changed_jobs.contains(job), "a retired job's end is stored");
  state_->jobs.erase(job);
}

const Config& Cluster::config() const { return state_->config; }

const Job* Cluster::find(JobId job) const { return state_->jobs.find(job); }

bool Cluster::knows(const JobRef& job) const { return record_of(*state_, job) != nullptr; }

NodePtr Cluster::find_node(const std::string& name) const {
  const auto slot = state_->nodes.find(name);
  return slot == state_->nodes.end() ? nullptr : slot->second.node;
}

Result<NodeStatus> Cluster::node(const std::string& name) const {
  MUSTER_TRY(check_exists(*state_, name));
  return status_of(*state_, state_->nodes.at(name));
}

std::vector<NodeStatus> Cluster::nodes(const std::string& after, std::size_t most) const {
  std::vector<NodeStatus> page;
  for (auto slot = state_->nodes.upper_bound(after); slot != state_->nodes.end() && page.size() < most;
       ++slot) {
    page.push_back(status_of(*state_, slot->second));
  }
  return page;
}

Snapshot Cluster::snapshot() {
  return {.jobs = state_->jobs.snapshot(), .supply = state_->scheduler.supply()};
}

}  // namespace muster::control
