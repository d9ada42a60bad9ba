#include "sim/simulator.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "model/progress.h"
#include "model/text.h"
#include "sim/forecast.h"
#include "sim/virtual_cluster.h"

namespace muster::sim {
namespace {

const control::Actor& administrator() {
  static const control::Actor kActor{.user = {.name = "the scenario"}, .admin = true};
  return kActor;
}

Config as_simulated(Config config) {
  // A scenario's exit codes are its jobs' own, and nobody is there to resume a node.
  config.health.quarantine.failures = 0;
  config.first_job_id = JobId{1};  // An id is a position among the arrivals.
  return config;
}

// The indices of `items`, by time and then by their order.
template <class Item>
std::vector<std::size_t> in_time_order(const std::vector<Item>& items, Duration Item::* time) {
  std::vector<std::size_t> order(items.size());
  for (std::size_t index = 0; std::size_t& entry : order) entry = index++;
  std::ranges::sort(order, {}, [&](std::size_t index) { return std::pair(items[index].*time, index); });
  return order;
}

// Averages over time. A large cluster is looked at only once in so many steps, which keeps the cost of a step
// the same at any size.
class StrandedMeter {
 public:
  void note(const control::Cluster& cluster, std::size_t nodes, Instant now) {
    constexpr std::size_t kNodesForEachStep = 32;
    if (first_ && ++steps_ * kNodesForEachStep < nodes) return;
    steps_ = 0;
    advance(now);
    last_ = cluster.stranded();
  }

  [[nodiscard]] Stranded mean(Instant end) {
    advance(end);
    if (end == *first_) return last_;
    const auto over_span = [&](double sum) {
      return MilliGpus{std::llround(sum / static_cast<double>((end - *first_).count()))};
    };
    return {.cpus = over_span(sums_[0]), .memory = over_span(sums_[1]), .leftovers = over_span(sums_[2])};
  }

 private:
  void advance(Instant now) {
    first_ = first_.value_or(now);
    const auto length = static_cast<double>((now - std::exchange(since_, now)).count());
    for (std::size_t cause = 0; const MilliGpus gpus : {last_.cpus, last_.memory, last_.leftovers})
      sums_.at(cause++) += length * static_cast<double>(gpus.count);
  }

  std::optional<Instant> first_;
  Instant since_;
  Stranded last_;
  std::array<double, 3> sums_{};
  std::size_t steps_ = 0;
};

class Simulator {
 public:
  explicit Simulator(const Scenario& scenario)
      : scenario_(scenario),
        arrivals_(in_time_order(scenario.jobs, &ScenarioJob::submit)),
        events_(in_time_order(scenario.events, &Event::at)),
        records_(scenario.jobs.size()),
        virtual_(control::Cluster(as_simulated(scenario.config), {}, Instant{}), Instant{},
                 {.fate_of = std::bind_front(&Simulator::fate_of, this),
                  .on_change = std::bind_front(&Simulator::note, this)}) {
    for (std::size_t position = 0; position < arrivals_.size(); ++position) {
      ids_.emplace(scenario.jobs[arrivals_[position]].spec.name, JobId{position + 1});
    }
  }

  Result<> begin() {
    for (const NodeEntry& entry : scenario_.config.nodes) {
      for (const std::string& name : entry.names.names) connect(name);
      nodes_ += entry.names.names.size();
    }
    for (const Optimize aim : {Optimize::kCarbon, Optimize::kCost})
      cluster().set_forecast(aim, {.series = scenario_.config.source_of(aim).fixed});
    for (const BookingRequest& reservation : scenario_.reservations)
      MUSTER_TRY(cluster().book(reservation, administrator(), Instant{}));
    return {};
  }

  Result<Schedule> run(const Progress& progress) {
    MUSTER_TRY(begin());
    const Instant until = scenario_.until ? Instant{*scenario_.until} : Instant::max();
    for (Instant next{}; next <= until && next != Instant::max(); next = next_instant()) {
      step(next);
      if (progress && !progress(ended_, records_.size()))
        return fail(ErrorCode::kUnavailable, "the simulation was given up");
    }
    if (scenario_.until) step(until);
    return results();
  }

  void run_until_arrival_of(std::size_t job) {
    on_offer_ = job;
    const Instant arrival{scenario_.jobs[job].submit};
    for (Instant next = next_instant(); next < arrival; next = next_instant()) step(next);
    step(arrival);
  }

  Result<api::Job> outlook() {
    return dry_run(cluster().picture(virtual_.now()), submission_of(scenario_.jobs[on_offer_]));
  }

  void settle(bool takes_it) {
    const ScenarioJob& job = scenario_.jobs[on_offer_];
    takes_it ? submit(job) : reject(job, "another cluster has it");
    ++arrived_;
    virtual_.decide();
  }

 private:
  control::Cluster& cluster() { return virtual_.cluster(); }
  [[nodiscard]] const ScenarioJob& listed(JobId id) const {
    return scenario_.jobs[arrivals_[std::to_underlying(id) - 1]];
  }
  [[nodiscard]] JobPtr& record(JobId id) { return records_[std::to_underlying(id) - 1]; }

  [[nodiscard]] std::optional<VirtualCluster::Fate> fate_of(const Job& job) const {
    const ScenarioJob& truth = listed(job.id);
    const Attempt& attempt = job.attempts.back();
    const std::int64_t nodes = std::ssize(attempt.tasks);
    const Duration left =
        (((truth.runtime - progress_of(job)) * full_size(job, attempt)) + Duration(nodes - 1)) / nodes;
    return VirtualCluster::Fate{.at = attempt.start + left, .exit_code = truth.exit_code};
  }

  void note(const JobPtr& job) {
    if (!job->ended()) return;
    record(job->id) = job;
    ++ended_;
  }

  // That would go on for ever.
  [[nodiscard]] bool only_knocks_at_a_pool() const {
    constexpr int kHopelessRefusals = 32;
    const auto has_a_time_ahead = [this](const ScenarioJob& job) {
      return std::max(Instant{job.submit + job.spec.deadline.value_or(0s)},
                      job.spec.begin.value_or(Instant{})) +
                 24h >
             virtual_.now();
    };
    return virtual_.providers().refusals_in_a_row() > kHopelessRefusals && happened_ == events_.size() &&
           !virtual_.next_end() && std::ranges::none_of(scenario_.jobs, has_a_time_ahead);
  }

  [[nodiscard]] Instant next_instant() const {
    const bool has_bill_to_close = scenario_.until && !scenario_.config.pools.empty();
    if ((ended_ == records_.size() && !has_bill_to_close) || only_knocks_at_a_pool()) return Instant::max();
    Instant next = virtual_.next_event().value_or(Instant::max());
    if (arrived_ < arrivals_.size())
      next = std::min(next, Instant{scenario_.jobs[arrivals_[arrived_]].submit});
    if (happened_ < events_.size()) next = std::min(next, Instant{scenario_.events[events_[happened_]].at});
    return next;
  }

  // A cancellation waits for the submissions of its instant, since it may be about one of them.
  void step(Instant now) {
    virtual_.advance_to(now);
    std::vector<JobId> cancelled;
    for (; happened_ < events_.size() && Instant{scenario_.events[events_[happened_]].at} <= now;
         ++happened_) {
      const Event& event = scenario_.events[events_[happened_]];
      event.action == Event::Action::kCancel ? cancelled.push_back(ids_.at(event.job)) : apply_to_node(event);
    }
    for (; arrived_ < arrivals_.size() && Instant{scenario_.jobs[arrivals_[arrived_]].submit} <= now &&
           arrivals_[arrived_] != on_offer_;
         ++arrived_) {
      submit(scenario_.jobs[arrivals_[arrived_]]);
    }
    for (const JobId id : cancelled) std::ignore = cluster().cancel({.id = id}, administrator(), {}, now);
    virtual_.decide();
    if (arrived_ > 0) stranded_.note(cluster(), nodes_, now);
  }

  void connect(const std::string& node) {
    cluster().node_connected(node, {.agent_id = node, .address = node}, {}, virtual_.now());
  }

  void limit_capacity(const Event& event) {
    virtual_.providers().set_capacity(event.pool, event.nodes);
    const Pool& pool = *cluster().policy().find_pool(event.pool);
    int room = event.nodes;
    for (const std::string& name : pool.spot ? pool.node_names() : std::vector<std::string>()) {
      const NodePtr node = cluster().find_node(name);
      if (node->is_in(Machine::Phase::kUp) && !node->machine->reclaim_at && --room < 0)
        virtual_.reclaim(name, event.notice);
    }
  }

  void apply_to_node(const Event& event) {
    using enum Event::Action;
    if (event.action == kCapacity) {
      limit_capacity(event);
    } else if (event.action == kReclaim) {
      virtual_.reclaim(event.node, event.notice);
    } else if (event.gpu) {
      const GpuGrade ill = event.action == kFail ? GpuGrade::kFailed : GpuGrade::kDegrading;
      virtual_.grade_gpu(event.node, *event.gpu, event.action == kRecover ? GpuGrade::kHealthy : ill);
    } else if (event.action == kFail) {
      virtual_.fail_node(event.node);
    } else if (event.action == kDrain) {
      std::ignore = cluster().drain(event.node, "", administrator(), virtual_.now());
    } else {
      if (cluster().find_node(event.node)->presence == Presence::kDown) connect(event.node);
      cluster().node_health_changed(event.node, {}, virtual_.now());
      std::ignore = cluster().resume(event.node, administrator(), virtual_.now());
    }
  }

  control::Submission submission_of(const ScenarioJob& job) {
    const Uid uid = uids_.try_emplace(job.user, static_cast<Uid>(uids_.size() + 1)).first->second;
    control::Submission submission{.spec = job.spec,
                                   .owner = {.uid = uid, .name = job.user, .groups = job.groups},
                                   .is_simulated = true};
    submission.spec.staging = {};  // Starting costs nothing.
    for (TaskGroup& group : submission.spec.groups) {
      if (group.script.empty() && group.command.words.empty() && !job.spec.is_of_pods())
        group.command.words = {"job"};
    }
    for (const std::string& name : job.after) {
      const JobRef& other = submission.spec.after.emplace_back(ids_.at(name));
      if (const JobPtr& ended = record(other.id)) submission.history.emplace(other, ended->state);
    }
    if (!job.near.empty()) submission.spec.near = ids_.at(job.near);
    if (!job.apart_from.empty()) submission.spec.apart_from = ids_.at(job.apart_from);
    return submission;
  }

  void submit(const ScenarioJob& job) {
    const Result<JobId> id = cluster().submit(submission_of(job), virtual_.now());
    if (!id) reject(job, to_text(id.error()));
  }

  void reject(const ScenarioJob& job, std::string why) {
    Job refused = outside(job, cluster().skip_id());
    refused.state = JobState::kRejected;
    refused.end = virtual_.now();
    refused.message = std::move(why);
    note(std::make_shared<const Job>(std::move(refused)));
  }

  // The record of a job that the cluster has not taken in.
  static Job outside(const ScenarioJob& job, JobId id) {
    return {.id = id,
            .spec = std::make_shared<const JobSpec>(job.spec),
            .owner = {.name = job.user},
            .submit = Instant{job.submit}};
  }

  api::Job view_of(JobId id, std::optional<Forecaster>& forecaster) {
    if (const JobPtr& ended = record(id)) {
      const bool rejected = ended->state == JobState::kRejected;
      return api::view_of(
          *ended, rejected ? std::optional(Reason{.code = ReasonCode::kRejected, .text = ended->why_ended()})
                           : std::nullopt);
    }
    const Job* job = cluster().find(id);
    if (job == nullptr) {
      return api::view_of(outside(listed(id), id),
                          Reason{.code = ReasonCode::kDeferred,
                                 .text = "it is submitted only at " + to_text(listed(id).submit)});
    }
    api::Job view = api::view_of(*job, cluster().reason(*job, virtual_.now()));
    view.expected_time = cluster().expected_time(*job);
    if (job->state != JobState::kPending || !scenario_.wants_advice) return view;
    if (!forecaster) forecaster.emplace(cluster().picture(virtual_.now()), arrived_ - ended_);
    forecaster->complete(view);
    return view;
  }

  Schedule results() {
    Schedule schedule{.jobs = std::vector<api::Job>(records_.size()),
                      .end = virtual_.now(),
                      .stranded = stranded_.mean(virtual_.now()),
                      .stranded_at_end = cluster().stranded()};
    std::optional<Forecaster> forecaster;
    for (std::size_t position = 0; position < arrivals_.size(); ++position)
      schedule.jobs[arrivals_[position]] = view_of(JobId{position + 1}, forecaster);
    for (const ScenarioJob& job : scenario_.jobs) schedule.runtimes.push_back(job.runtime);
    add_up_tolls(schedule);
    schedule.pools = pools_in_the_end();
    for (const PoolStatus& pool : schedule.pools)
      schedule.tolls.pool_bill = schedule.tolls.pool_bill.value_or(0) + pool.bill;
    return schedule;
  }

  void add_up_tolls(Schedule& schedule) {
    const Footprint footprint(scenario_.config, scenario_.config.carbon.fixed);
    add_tolls(schedule.tolls, footprint, Job{}, Instant{},
              Instant{});  // Without any job they are 0, not unknown.
    for (std::size_t position = 0; position < arrived_; ++position) {
      const Job* job = records_[position] ? records_[position].get() : cluster().find(JobId{position + 1});
      add_tolls(schedule.tolls, footprint, *job, Instant{}, virtual_.now());
      if (listed(job->id).is_guest)
        add_tolls(schedule.tolls_of_guests, footprint, *job, Instant{}, virtual_.now());
    }
  }

  std::vector<PoolStatus> pools_in_the_end() {
    Instant released = virtual_.now();
    for (const Pool& pool : scenario_.config.pools)
      released = std::max(released, virtual_.now() + pool.boot_time + pool.idle + 1s);
    while (!scenario_.until && ended_ == records_.size() &&
           virtual_.next_event().value_or(released) < released) {
      virtual_.advance_to(*virtual_.next_event());
      virtual_.decide();
    }
    return cluster().pools(virtual_.now());
  }

  const Scenario& scenario_;
  std::vector<std::size_t> arrivals_;
  std::vector<std::size_t> events_;
  std::size_t arrived_ = 0;
  std::size_t on_offer_ = SIZE_MAX;  // That job, and those behind it, wait until it is settled.
  std::size_t happened_ = 0;
  std::size_t ended_ = 0;
  std::size_t nodes_ = 0;
  StrandedMeter stranded_;
  std::map<std::string_view, JobId> ids_;
  std::map<std::string, Uid> uids_;
  std::vector<JobPtr> records_;  // By id, of those that have ended.
  VirtualCluster virtual_;
};

}  // namespace

void add_tolls(Tolls& tolls, const Footprint& footprint, const Job& job, Instant since, Instant until) {
  if (footprint.prices().empty() && !footprint.knows_carbon()) return;
  double cost = tolls.cost.value_or(0);
  double carbon_kg = tolls.carbon_kg.value_or(0);
  for (const Attempt& attempt : job.attempts) {
    for (const LedgerEntry& entry : entries_of(job, attempt, until)) {
      const Instant from = std::max(entry.start, since);
      const Instant to = std::max(std::min(entry.end, until), from);
      cost += footprint.cost(entry, from, to);
      carbon_kg += footprint.carbon_kg(entry, from, to);
    }
  }
  if (!footprint.prices().empty()) tolls.cost = cost;
  if (footprint.knows_carbon()) tolls.carbon_kg = carbon_kg;
}

Result<Schedule> simulate(const Scenario& scenario, const Progress& progress) {
  return Simulator(scenario).run(progress);
}

struct Bidder::Parts : Simulator {
  using Simulator::Simulator;
};

Bidder::Bidder(const Scenario& scenario) : parts_(std::make_unique<Parts>(scenario)) {}
Bidder::Bidder(Bidder&&) noexcept = default;
Bidder::~Bidder() = default;

Result<> Bidder::begin() { return parts_->begin(); }
void Bidder::run_until_arrival_of(std::size_t job) { parts_->run_until_arrival_of(job); }
Result<api::Job> Bidder::outlook() { return parts_->outlook(); }
void Bidder::settle(bool takes_it) { parts_->settle(takes_it); }

}  // namespace muster::sim
