#include "sim/forecast.h"

#include <algorithm>
#include <set>

#include "model/footprint.h"
#include "sim/virtual_cluster.h"

namespace muster::sim {
namespace {

// Each is about a second.
constexpr std::int64_t kWorkForEstimates = 4'000'000;
constexpr std::int64_t kWorkForAdvice = 2'000'000;
constexpr std::int64_t kWorkToCopyARecord = 16;

// A step costs more where plans look at many queues and nodes, and where records are too many for the caches.
// With more nodes than these, fewer passes plan.
std::int64_t weight_of_a_step(const control::Cluster& cluster) {
  const std::int64_t for_nodes = 1 + (std::min<std::int64_t>(cluster.node_count(), 512) / 128);
  return (for_nodes * (1 + (std::ssize(cluster.policy().queues()) / 64))) +
         ((cluster.live_jobs() + cluster.node_count()) / 8192);
}

control::Cluster decided(control::Cluster cluster, Instant now) {
  while (cluster.decide(now, 1000)) {
  }
  return cluster;
}

// The highest step from 1 to `steps` that passes, given that those below it would too; 0 if none does.
std::int64_t highest_passing(std::int64_t steps, const std::function<bool(std::int64_t)>& passes) {
  if (steps < 1 || !passes(1)) return 0;
  std::int64_t good = 1;
  for (std::int64_t bad = steps + 1; bad - good > 1;) {
    const std::int64_t middle = good + ((bad - good) / 2);
    (passes(middle) ? good : bad) = middle;
  }
  return good;
}

// Of the attempt that it has just begun, to its time limit or for an hour.
void add_estimates(api::Job& view, const Job& job, const control::Picture& picture) {
  const Footprint footprint(picture.policy->config(),
                            picture.grid.carbon ? picture.grid.carbon->series : Series());
  const Attempt& attempt = job.attempts.back();
  const Instant end = attempt.start + job.spec->time.value_or(1h);
  const auto count = static_cast<double>(view.array ? view.array->size : 1);
  bool knows_carbon = footprint.knows_carbon();
  double cost = 0;
  double carbon_kg = 0;
  for (const LedgerEntry& entry : entries_of(job, attempt, end)) {
    cost += count * footprint.cost(entry, attempt.start, end);
    carbon_kg += count * footprint.carbon_kg(entry, attempt.start, end);
    knows_carbon &= footprint.time_without_intensity(entry, attempt.start, end) == 0s;
  }
  view.currency = footprint.prices().currency;
  if (!footprint.prices().empty()) view.estimated_cost = cost;
  if (knows_carbon) view.estimated_carbon_kg = carbon_kg;
}

// Of a job that has not been submitted. Nothing if it would start at once.
std::optional<Reason> reason_without_a_copy(const control::Cluster& live, const Job& job, Instant now) {
  if (!job.spec->all_dependencies().empty())
    return Reason{.code = ReasonCode::kDependency, .text = "it depends on other jobs"};
  if (job.is_deferred())
    return Reason{.code = ReasonCode::kDeferred, .text = "it may be deferred for its `optimize`"};
  const bool starts = !job.hold && !job.not_before && live.would_start(job, {});
  return starts ? std::nullopt : live.reason(job, now);
}

}  // namespace

// A copy of the cluster, run on only as far as it is asked about.
class Forecaster::Future {
 public:
  Future(control::Cluster cluster, Instant now)
      : weight_(weight_of_a_step(cluster)),
        virtual_(std::move(cluster), now,
                 {.fate_of = fate_of, .on_change = [this](const JobPtr& job) { note(job); }}) {
    virtual_.decide();
  }

  [[nodiscard]] bool has_events() const { return virtual_.next_event().has_value(); }

  std::optional<Instant> start_of(JobId job, std::int64_t& work) {
    constexpr int kMostIdleWakes = 64;  // With nothing due to end, timers alone may go on for ever.
    while (!starts_.contains(job) && work > 0 && idle_wakes_ < kMostIdleWakes) {
      const std::optional<Instant> next = virtual_.next_event();
      if (!next) break;
      idle_wakes_ = virtual_.next_end() ? 0 : idle_wakes_ + 1;
      virtual_.advance_to(std::max(*next, virtual_.now()));
      work -= virtual_.decide() * weight_;
    }
    const auto start = starts_.find(job);
    return start == starts_.end() ? std::nullopt : std::optional(start->second->attempts.back().start);
  }

  // Null unless it has been seen to start.
  [[nodiscard]] JobPtr as_started(JobId job) const {
    return starts_.contains(job) ? starts_.at(job) : nullptr;
  }

 private:
  static std::optional<VirtualCluster::Fate> fate_of(const Job& job) {
    if (!job.limit_at()) return std::nullopt;
    return VirtualCluster::Fate{.at = *job.limit_at()};
  }

  void note(const JobPtr& job) {
    const Attempt* attempt = job->live_attempt();
    if (attempt == nullptr || attempt->start != virtual_.now()) return;
    starts_.emplace(job->id, job);
    starts_.emplace(job->submission(), job);
  }

  std::map<JobId, JobPtr> starts_;
  int idle_wakes_ = 0;
  std::int64_t weight_;
  VirtualCluster virtual_;
};

Forecaster::Forecaster(control::Picture picture, std::size_t questions)
    : picture_(std::move(picture)),
      work_for_each_(kWorkForAdvice / static_cast<std::int64_t>(std::max<std::size_t>(questions, 1))),
      cost_of_a_copy_(std::ssize(picture_.nodes) * kWorkToCopyARecord),
      copy_(decided(control::Cluster(picture_), picture_.at)),
      present_(*copy_),
      future_(std::make_unique<Future>(control::Cluster(picture_), picture_.at)),
      work_for_estimates_(kWorkForEstimates),
      time_will_tell_(future_->has_events()) {
  for (JobPtr job = picture_.jobs.next({}); job; job = picture_.jobs.next(job->id))
    cost_of_a_copy_ += kWorkToCopyARecord;
}

Forecaster::Forecaster(const control::Cluster& live, Instant now)
    : picture_{.at = now, .nodes = live.all_nodes()}, cost_of_a_copy_(kWorkForAdvice), present_(live) {}

Forecaster::~Forecaster() = default;

bool Forecaster::can_copy(const control::Cluster& cluster) {
  return (cluster.live_jobs() + cluster.node_count()) * kWorkToCopyARecord < kWorkForAdvice;
}

std::optional<Instant> Forecaster::start_of(JobId id) {
  const std::optional<Instant> start = future_ ? future_->start_of(id, work_for_estimates_) : std::nullopt;
  const Job* job = present_.find(id);
  if (start || job == nullptr || job->state != JobState::kPending || job->element) return start;
  const bool gives_up = job->spec->max_wait && job->attempts.empty();
  return gives_up ? std::nullopt : present_.reserved_start(id);
}

void Forecaster::complete(api::Job& view) {
  view.estimated_start = start_of(view.id);
  if (const JobPtr started = future_ ? future_->as_started(view.id) : nullptr)
    add_estimates(view, *started, picture_);
  const Job* job = present_.find(view.id);
  if (job == nullptr || job->state != JobState::kPending || job->element) return;
  const ReasonCode code = present_.reason(*job, picture_.at).value_or(Reason{}).code;
  if (code == ReasonCode::kHeld || code == ReasonCode::kDependency || code == ReasonCode::kBackoff ||
      job->is_deferred())
    return;

  std::int64_t work = work_for_each_;
  for (const Family& family : families_for(*job)) {
    std::optional<Advice> advice = start_now(*job, family);
    if (advice && !holds_good(*job, advice->change, work)) advice.reset();
    if (!advice && family.worth_a_forecast && time_will_tell_)
      advice = start_sooner(*job, family, view.estimated_start.value_or(Instant::max()), work);
    if (advice) view.advice.push_back(std::move(*advice));
  }
  const auto is_leaner = [](const Advice& advice) { return advice.change.cpus || advice.change.memory; };
  if (job->spec->groups.size() > 1 || std::ranges::any_of(view.advice, is_leaner)) return;
  std::optional<Advice> advice = start_leaner(*job);
  if (advice && holds_good(*job, advice->change, work)) view.advice.push_back(std::move(*advice));
}

// With the default shares of a node, CPUs and memory are usually short together.
std::optional<Advice> Forecaster::start_leaner(const Job& job) const {
  const std::optional<Advice> least_memory =
      start_now(job, with_fewer_cpus(job.spec->groups.front(), {.memory = kGibibyte}));
  return least_memory ? start_now(job, with_less_memory(job.spec->groups.front(), least_memory->change))
                      : std::nullopt;
}

Forecaster::Family Forecaster::with_fewer_cpus(const TaskGroup& group, const JobChange& besides) {
  return {.steps = group.cpus ? (group.cpus->count - 1) / kOneCpu.count : 4096,
          .change = [besides](std::int64_t cpus) {
            JobChange change = besides;
            change.cpus = kOneCpu * cpus;
            return change;
          }};
}

Forecaster::Family Forecaster::with_less_memory(const TaskGroup& group, const JobChange& besides) {
  return {.steps = group.memory ? (group.memory->count - 1) / kGibibyte.count : 65536,
          .change = [besides](std::int64_t gibibytes) {
            JobChange change = besides;
            change.memory = kGibibyte * gibibytes;
            return change;
          }};
}

std::vector<Forecaster::Family> Forecaster::families_for(const Job& job) const {
  const JobSpec& spec = *job.spec;
  std::vector<Family> all{{.steps = (spec.time.value_or(24h * 365) - 1ms) / 1min,
                           .change = [](std::int64_t minutes) { return JobChange{.time = 1min * minutes}; },
                           .worth_a_forecast = true}};
  const auto one = [&](JobChange change) {
    all.push_back({.change = [change = std::move(change)](std::int64_t) { return change; }});
  };
  if (!spec.checkpoint) one({.checkpoint = 30min});
  if (!spec.is_preemptible()) one({.preemptible = true});
  if (spec.groups.size() != 1 || spec.is_of_pods()) return all;

  const TaskGroup& group = spec.groups.front();
  const int nodes = group.nodes.value_or(1);
  const Gpus each = whole_gpus(group.gpus) / nodes;
  // First by whole nodes, and below one node by GPUs.
  const std::int64_t within_one = std::max<std::int64_t>(each.count - 1, 0);
  const auto smaller = [=](std::int64_t step) {
    if (step <= within_one)
      return JobChange{.gpus = kOneGpu * step, .nodes = nodes > 1 ? std::optional(1) : std::nullopt};
    const std::int64_t fewer = step - within_one;
    return JobChange{.gpus = each > Gpus{0} ? std::optional(as_milli(each * fewer)) : std::nullopt,
                     .nodes = static_cast<int>(fewer)};
  };
  all.push_back({.steps = within_one + nodes - 1, .change = smaller, .worth_a_forecast = true});
  if (is_fraction(group.gpus))
    all.push_back({.steps = group.gpus.count - 1,
                   .change = [](std::int64_t step) { return JobChange{.gpus = MilliGpus{step}}; }});
  all.push_back(with_fewer_cpus(group, {}));
  all.push_back(with_less_memory(group, {}));

  for (std::int64_t per_node = each.count - 1; per_node > 0; --per_node) {
    const JobChange spread{.nodes = static_cast<int>(each.count * nodes / per_node)};
    if (each.count * nodes % per_node != 0 || !present_.would_start(job, spread)) continue;
    one(spread);
    break;
  }
  std::ranges::move(looser_conditions(group), std::back_inserter(all));
  return all;
}

std::vector<Forecaster::Family> Forecaster::looser_conditions(const TaskGroup& group) const {
  std::vector<Family> all;
  const auto one = [&](JobChange change) {
    all.push_back({.change = [change = std::move(change)](std::int64_t) { return change; }});
  };
  // From no level at all, down to the one above its own.
  const std::vector<std::string>& levels = present_.levels();
  if (const auto own = std::ranges::find(levels, group.placing.within); own != levels.end()) {
    all.push_back(
        {.steps = own - levels.begin() + 1,
         .change =
             [levels](std::int64_t step) { return JobChange{.within = step == 1 ? "" : levels[step - 2]}; },
         .worth_a_forecast = true});
  }
  if (group.nodes > 1 && group.gpus > MilliGpus{0} && !group.placing.mix_gpu_types)
    one({.mix_gpu_types = true});
  std::set<std::string> other_models;
  for (const NodePtr& node : group.gpu_type.empty() ? std::vector<NodePtr>() : picture_.nodes)
    other_models.insert(node->hardware.gpu_type);
  for (const std::string& model : other_models) {
    if (model.empty() || std::ranges::count(group.gpu_type, model) > 0) continue;
    JobChange wider{.gpu_type = group.gpu_type};
    wider.gpu_type->push_back(model);
    one(std::move(wider));
  }
  return all;
}

std::optional<Advice> Forecaster::start_now(const Job& job, const Family& family) const {
  const std::int64_t step = highest_passing(
      family.steps, [&](std::int64_t each) { return present_.would_start(job, family.change(each)); });
  return step == 0 ? std::nullopt
                   : std::optional(Advice{.change = family.change(step), .start = picture_.at});
}

// The change may also let another job have the room first, which only a whole pass shows.
bool Forecaster::holds_good(const Job& job, const JobChange& change, std::int64_t& work) const {
  work -= cost_of_a_copy_;
  if (work < 0) return true;
  control::Cluster changed(picture_);
  if (!changed.update({.id = job.id}, change, {.admin = true}, picture_.at)) return false;
  return decided(std::move(changed), picture_.at).find(job.id)->state == JobState::kRunning;
}

std::optional<Advice> Forecaster::start_sooner(const Job& job, const Family& family, Instant otherwise,
                                               std::int64_t& work) const {
  std::optional<Advice> found;
  highest_passing(family.steps, [&](std::int64_t step) {
    work -= cost_of_a_copy_;
    if (work < 0) return false;
    control::Cluster changed(picture_);
    if (!changed.update({.id = job.id}, family.change(step), {.admin = true}, picture_.at)) return false;
    const std::optional<Instant> start = Future(std::move(changed), picture_.at).start_of(job.id, work);
    if (start.value_or(otherwise) >= otherwise) return false;
    found = Advice{.change = family.change(step), .start = *start};
    return true;
  });
  return found;
}

Result<api::Job> dry_run(const control::Picture& picture, control::Submission submission) {
  control::Cluster copy(picture);
  const Result<JobId> id = copy.submit(std::move(submission), picture.at);
  MUSTER_TRY(id);
  std::vector<std::string> warnings = copy.warnings(*copy.find(*id));
  copy = decided(std::move(copy), picture.at);
  const Job& job = *copy.find(*id);
  api::Job view = api::view_of(job, copy.reason(job, picture.at));
  view.expected_time = copy.expected_time(job);
  view.warnings = std::move(warnings);
  if (job.state == JobState::kPending) {
    Forecaster(copy.picture(picture.at), 1).complete(view);
  } else {
    view.estimated_start = view.start;
    const Job* first = job.array ? copy.find(element_id(job, 0)) : &job;
    if (first != nullptr && first->live_attempt() != nullptr) add_estimates(view, *first, picture);
  }
  return view;
}

Result<api::Job> dry_run(const control::Cluster& live, control::Submission submission, Instant now) {
  const Result<Job> job = live.preview(std::move(submission), now);
  MUSTER_TRY(job);
  api::Job view = api::view_of(*job, reason_without_a_copy(live, *job, now));
  view.expected_time = live.expected_time(*job);
  view.warnings = live.warnings(*job);
  view.warnings.emplace_back(
      "the cluster has too many jobs to try this one on a copy, so nothing is forecast");
  if (!view.reason) view.estimated_start = now;
  return view;
}

}  // namespace muster::sim
