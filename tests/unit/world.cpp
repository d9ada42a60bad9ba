#include "world.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "audit.h"
#include "control/workflows.h"
#include "format/config_file.h"
#include "format/records.h"
#include "format/units.h"
#include "format/workflow_records.h"
#include "os/process.h"

namespace muster::testing {
namespace {

constexpr auto kExact = format::JsonWriter::Style::kExact;

control::Actor actor(const std::string& name) {
  const auto uid = static_cast<std::uint32_t>(name == "root" ? 0 : 1000 + name[0]);
  return {.user = {.uid = Uid{uid}, .gid = Gid{uid}, .name = name}, .admin = uid == 0};
}

template <class T>
T through_json(const T& value) {
  return format::from_json<T>(format::to_json(value, kExact)).value();
}

// What the processes of one node have of its GPUs.
class Cards {
 public:
  // Returns whether they still can all have that.
  bool add(const Task& task) {
    return std::ranges::all_of(task.gpus.indices(), [&](int index) {
      Card& card = cards_[index];
      const SliceMask own = slices_from(task.mig_start.value_or(0), task.mig_slices());
      const bool mixes = card.used > GpuShare{0} && (card.slices == 0) != (own == 0);
      const bool overlaps = (card.slices & own) != 0;
      card = {.used = card.used + task.share.value_or(kWholeGpu),
              .slices = static_cast<SliceMask>(card.slices | own)};
      return !mixes && !overlaps && card.used <= kWholeGpu;
    });
  }

 private:
  struct Card {
    GpuShare used;
    SliceMask slices = 0;
  };
  std::map<int, Card> cards_;
};

}  // namespace

User user_named(const std::string& name) { return actor(name).user; }

unsigned seeds(unsigned usual) {
  return usual * format::parse_integer(os::variable("MUSTER_TEST_EFFORT"), 1, 100'000).value_or(1);
}

std::string gpu_nodes(int count) {
  return fmt::format("nodes:\n- {{names: 'n[1-{}]', cpus: 64, memory: 512G, gpus: 'h100:8'}}\n", count);
}

World::World(const std::string& config_yaml)
    : config_(format::parse_config(config_yaml, "test").value()), cluster_(config_, {}, now_) {
  for (const NodeEntry& entry : config_.nodes) {
    for (const std::string& name : entry.names.names) connect(name);
  }
}

Result<JobId> World::try_submit(const std::string& job_yaml, const std::string& user) {
  control::Submission submission{.owner = actor(user).user};
  JobSpec& spec = submission.spec;
  MUSTER_TRY(format::decode(format::Reader(format::Reader::From::kPerson),
                            format::parse_yaml("{" + job_yaml + "}", "job").value(), spec));
  if (spec.groups.empty()) spec.groups.emplace_back();
  for (TaskGroup& group : spec.groups) group.command.words = {"true"};
  for (const auto& [id, job] : stored_jobs_) {
    if (job.ended()) submission.history.emplace(job.ref(), job.state);
  }
  return settled(cluster_.submit(std::move(submission), now_));
}

JobId World::submit(const std::string& job_yaml, const std::string& user) {
  const Result<JobId> id = try_submit(job_yaml, user);
  EXPECT_TRUE(id) << id.error().message;
  return id.value();
}

Result<JobId> World::cancel(const JobRef& job, const std::string& user, const control::CancelOptions& how) {
  return settled(cluster_.cancel(job, actor(user), how, now_));
}

Result<JobId> World::hold(const JobRef& job, const std::string& user) {
  return settled(cluster_.hold(job, actor(user), now_));
}
Result<JobId> World::release(const JobRef& job, const std::string& user) {
  return settled(cluster_.release(job, actor(user), now_));
}
Result<JobId> World::update(const JobRef& job, const JobChange& change, const std::string& user) {
  return settled(cluster_.update(job, change, actor(user), now_));
}
Result<JobId> World::checkpointed(JobId job) {
  return settled(cluster_.checkpointed({job}, actor("root"), now_));
}
Result<Booking> World::book(BookingRequest request, Duration from_now) {
  request.start = now_ + from_now;
  return settled(cluster_.book(request, actor("root"), now_));
}
Result<Booking> World::unbook(const std::string& name) { return settled(cluster_.unbook(name, now_)); }
Result<> World::drain(const std::string& node, const std::string& user) {
  return settled(cluster_.drain(node, "test", actor(user), now_));
}
Result<> World::resume(const std::string& node) {
  return settled(cluster_.resume(node, actor("root"), now_));
}
Result<> World::remove(const std::string& node) {
  return settled(cluster_.remove_node(node, actor("root"), now_));
}

Result<> World::reconfigure(const std::string& config_yaml) {
  MUSTER_TRY(cluster_.reconfigure(format::parse_config(config_yaml, "test").value(), now_));
  config_ = cluster_.config();
  settle();
  return {};
}

void World::exit(const TaskId& task, int code, Ending cause) {
  for (auto& [name, machine] : machines_) {
    const auto process = machine.tasks.find(task);
    if (process == machine.tasks.end() || process->second) continue;
    const TaskEnd end{.cause = stops_.contains(task) && cause != Ending::kGpuFault ? Ending::kStopped : cause,
                      .at = now_,
                      .exit_code = code,
                      .message = code == 0 ? "" : fmt::format("exited with code {}", code)};
    process->second = end;
    if (machine.connected) cluster_.task_ended(name, task, end, now_);
    settle();
    return;
  }
  ADD_FAILURE() << "task " << to_text(task) << " is not running";
}

void World::exit_all(JobId job, int code) {
  const int attempt = static_cast<int>(this->job(job).attempts.size());
  for (const TaskId& task : processes()) {
    if (task.job == job && task.attempt == attempt) exit(task, code);
  }
}

std::vector<std::string> World::fetching(JobId job) const {
  std::vector<std::string> names;
  for (const auto& [name, machine] : machines_) {
    if (machine.fetches.contains(job)) names.push_back(name);
  }
  return names;
}

void World::end_fetch(JobId job, const std::string& node, const std::string& failure) {
  Machine& machine = machines_.at(node);
  ASSERT_EQ(machine.fetches.erase(job), 1) << node << " fetches nothing for job " << to_text(job);
  const TaskEnd end{
      .cause = failure.empty() ? Ending::kExited : Ending::kUnprepared, .exit_code = 0, .message = failure};
  if (machine.connected) cluster_.task_ended(node, {.job = job}, end, now_);
  settle();
}

void World::pass(Duration time) {
  const Instant until = now_ + time;
  while (now_ < until) {
    now_ = std::min(until, cluster_.next_timer().value_or(until));
    settle();
  }
}

void World::report(const std::string& node, NodeHealth health) {
  Machine& machine = machines_.at(node);
  machine.health = std::move(health);
  if (machine.connected) cluster_.node_health_changed(node, machine.health, now_);
  settle();
}

void World::disconnect(const std::string& node) {
  machines_.at(node).connected = false;
  cluster_.node_disconnected(node, now_);
  settle();
}

void World::connect(const std::string& node) {
  Machine& machine = machines_[node];
  machine.connected = true;
  std::vector<control::TaskStatus> tasks;
  tasks.reserve(machine.tasks.size());
  for (const auto& [task, end] : machine.tasks) tasks.push_back({.task = task, .end = end});
  for (const JobId job : machine.fetches) tasks.push_back({.task = {.job = job}});
  NodeReport report{.agent_id = node,
                    .boot_id = std::to_string(machine.boots),
                    .hardware = {.cpus = kOneCpu * 4, .memory = kGibibyte * 16},
                    .address = node + ".test",
                    .interfaces = {{"ib0", node + ".fabric"}},
                    .health = machine.health};
  cluster_.node_connected(node, std::move(report), tasks, now_);
  settle();
}

void World::reboot(const std::string& node) {
  disconnect(node);
  ++machines_.at(node).boots;
  std::erase_if(machines_.at(node).tasks, [](const auto& task) { return !task.second; });
  machines_.at(node).fetches.clear();
  connect(node);
}

void World::restart_server() {
  SavedCluster saved{.next_job = next_job_, .learned = cluster_.picture(now_).learned};
  for (const Booking& booking : stored_bookings_) saved.bookings.push_back(through_json(booking));
  saved.pools = through_json(stored_pools_);
  for (const auto& [id, job] : stored_jobs_) {
    if (job.ended()) continue;
    saved.jobs.push_back(through_json(job));
    saved.jobs.back().spec = std::make_shared<const JobSpec>(through_json(job.whole_spec()));
  }
  for (const auto& [name, node] : stored_nodes_) saved.nodes.push_back(through_json(node));
  for (const auto& [key, record] : stored_spending_) saved.spending.push_back(through_json(record));
  for (const auto& [name, service] : stored_services_)
    saved.workflows.services.push_back(std::make_shared<const Service>(through_json(*service)));
  for (const auto& [name, schedule] : stored_schedules_)
    saved.workflows.schedules.push_back(std::make_shared<const CronSchedule>(through_json(*schedule)));
  for (const auto& [id, pipeline] : stored_pipelines_) {
    Pipeline record = through_json(*pipeline);
    record.spec = std::make_shared<const PipelineSpec>(through_json(*pipeline->spec));
    if (!record.end) saved.workflows.pipelines.push_back(std::make_shared<const Pipeline>(std::move(record)));
  }
  cluster_ = control::Cluster(config_, std::move(saved), now_);
  for (auto& [name, machine] : machines_) machine.connected = false;
  settle();
}

Reason World::reason(JobId id) { return cluster_.reason(job(id), now_).value_or(Reason{.text = "none"}); }

std::vector<std::string> World::nodes_of(JobId id) const {
  std::vector<std::string> names;
  if (job(id).attempts.empty()) return names;
  for (const Task& task : job(id).attempts.back().tasks) names.push_back(task.node);
  return names;
}

std::vector<std::string> World::node_names() const {
  std::vector<std::string> names;
  names.reserve(machines_.size());
  for (const auto& [name, machine] : machines_) names.push_back(name);
  return names;
}

std::vector<TaskId> World::processes() const {
  std::vector<TaskId> running;
  for (const auto& [name, machine] : machines_) {
    for (const auto& [task, end] : machine.tasks) {
      if (!end) running.push_back(task);
    }
  }
  return running;
}

void World::settle() {
  while (cluster_.decide(now_, 3)) {
  }
  const control::Output output = cluster_.take_output();
  std::map<JobId, Job> before;
  for (const JobPtr& job : output.changes.jobs) {
    if (stored_jobs_.contains(job->id)) before.emplace(job->id, this->job(job->id));
  }
  store(output.changes);
  const Audit audit(cluster_, stored_jobs_, now_);
  audit.check_usage();
  for (const JobPtr& job : output.changes.jobs) audit.check_change(before[job->id], *job);
  for (const control::Effect& effect : output.effects) deliver(effect);
  check_allocations();
  check_jobs();
}

void World::store(const Changes& changes) {
  next_job_ = changes.next_job;
  for (const JobPtr& job : changes.jobs) {
    const auto before = stored_jobs_.find(job->id);
    EXPECT_TRUE(before == stored_jobs_.end() || !before->second.ended()) << "an ended job has changed";
    stored_jobs_.insert_or_assign(job->id, *job);
    transcript_ += format::to_json(*job, kExact);
    if (job->ended()) cluster_.retire(job->id);
  }
  for (const NodePtr& node : changes.nodes) stored_nodes_.insert_or_assign(node->name, *node);
  for (const std::string& name : changes.removed_nodes) stored_nodes_.erase(name);
  if (changes.bookings) stored_bookings_ = *changes.bookings;
  if (!changes.pools.empty()) stored_pools_ = changes.pools;
  for (const ServicePtr& service : changes.workflows.services) stored_services_[service->name] = service;
  for (const std::string& name : changes.removed_services) stored_services_.erase(name);
  for (const CronSchedulePtr& schedule : changes.workflows.schedules)
    stored_schedules_[schedule->name()] = schedule;
  for (const std::string& name : changes.removed_schedules) stored_schedules_.erase(name);
  for (const PipelinePtr& pipeline : changes.workflows.pipelines) {
    stored_pipelines_[pipeline->id] = pipeline;
    cluster_.retire_pipeline(pipeline->id);
  }
  for (const Spending& record : cluster_.take_spending())
    stored_spending_[fmt::format("{} {} {}", record.queue, record.user, record.gpu_type)] = record;
  for (const BudgetStatus& budget : changes.budget_news) budget_news_.push_back(budget.text());
}

void World::deliver(const control::Effect& effect) {
  transcript_ += fmt::format("{} {} {}\n", effect.node, to_text(effect.task), effect.order.index());
  Machine& machine = machines_.at(effect.node);
  if (!machine.connected) return;
  if (effect.task.is_fetch()) {
    if (std::holds_alternative<control::StartTask>(effect.order)) machine.fetches.insert(effect.task.job);
    if (std::holds_alternative<control::StopTask>(effect.order)) machine.fetches.erase(effect.task.job);
  } else if (const auto* stop = std::get_if<control::StopTask>(&effect.order)) {
    stops_.insert_or_assign(effect.task, *stop);
  } else if (std::holds_alternative<control::ForgetTask>(effect.order)) {
    machine.tasks.erase(effect.task);
  } else if (std::holds_alternative<control::StartTask>(effect.order) &&
             machine.tasks.try_emplace(effect.task).second) {
    EXPECT_TRUE(ever_started_.insert(effect.task).second) << to_text(effect.task) << " started twice";
  }
}

// Judged twice: by the records, and by the processes that really run, which may be ones that were given up.
void World::check_allocations() const {
  std::map<std::string, Resources> recorded;
  for (const auto& [id, job] : stored_jobs_) {
    if (job.live_attempt() == nullptr) continue;
    for (const Task& task : job.attempts.back().tasks)
      recorded[task.node] = recorded[task.node] + task.resources();
  }
  for (const control::NodeStatus& status : cluster_.nodes("", SIZE_MAX)) {
    const std::string& name = status.node->name;
    EXPECT_EQ(status.use.held, recorded[name]) << name;
    const auto machine = machines_.find(name);
    if (machine == machines_.end()) continue;
    Resources used;
    Cards cards;
    for (const auto& [id, end] : machine->second.tasks) {
      if (end) continue;
      const Task& task = *job(id.job).find_task(id);
      EXPECT_TRUE(cards.add(task)) << "a GPU of " << name << " is over-committed";
      used = used + task.resources();
    }
    const Hardware& has = status.node->hardware;
    EXPECT_TRUE((Resources{has.gpus, has.cpus, has.memory}.covers(used))) << name << " is over-committed";
  }
}

void World::check_jobs() {
  for (const auto& [id, job] : stored_jobs_) {
    if (const Attempt* attempt = job.live_attempt()) {
      const std::vector<std::string> nodes = nodes_of(id);
      int wanted = 0;
      for (const TaskGroup& group : job.spec->groups) wanted += group.nodes.value_or(0);
      if (job.spec->is_elastic())
        wanted = job.spec->size_at_most(std::min(wanted, static_cast<int>(nodes.size())));
      EXPECT_TRUE(job.spec->share_nodes || std::ssize(std::set(nodes.begin(), nodes.end())) == wanted)
          << "a gang is not whole";
      EXPECT_EQ(std::ssize(attempt->tasks), wanted);
    }
    if (job.array && job.spec->array->most_running) {
      EXPECT_LE(job.array->running, job.spec->array->most_running);
    }
    if (job.state == JobState::kPending && !job.array && !job.element) {
      const std::string why = cluster_.reason(job, now_).value_or(Reason{}).text;
      EXPECT_FALSE(why.empty() || (why.contains("next to start") && !why.contains("being fetched")))
          << "job " << to_text(id) << " waits for nothing: " << why;
    }
  }
}

}  // namespace muster::testing
