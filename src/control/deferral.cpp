#include "control/deferral.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "control/gpu_load.h"
#include "control/pool_choice.h"
#include "control/waiting.h"
#include "model/progress.h"
#include "model/text.h"

namespace muster::control {
namespace {

constexpr Duration kLeastGuess = 1h;
constexpr std::int64_t kWorkWithoutRest = 50'000;
constexpr std::int64_t kWorkForEachRest = 500;  // A millisecond.

using Block = GpuLoad::Block;

// Were it taken to run for ever, any job without a limit would end the wait of all that need its room.
Duration time_left(const State& state, const Job& job) {
  const Attempt* attempt = job.live_attempt();
  if (job.spec->time && attempt == nullptr) return work_left(job);
  if (job.spec->time)
    return job.limit_at() ? std::max<Duration>(*job.limit_at() - state.now, 0s) : sched::kForever;
  const Duration ran = attempt == nullptr ? 0s : state.now - attempt->start;
  return std::max(
      {kLeastGuess, ran, state.scheduler.expected_time(job).value_or(0s) - job.work_kept() - ran});
}

Block block_of(const State& state, const Job& job, MilliGpus capacity) {
  const JobSpec& spec = *job.spec;
  Block block{.gpus = spec.total_gpus(), .length = time_left(state, job)};
  if (!job.array) return block;
  const std::int64_t left =
      std::max<std::int64_t>(spec.array->size() - job.array->ended() - job.array->running, 0);
  const std::int64_t fitting =
      std::max<std::int64_t>(capacity.count / std::max<std::int64_t>(block.gpus.count, 1), 1);
  const std::int64_t at_once =
      std::max<std::int64_t>(std::min({left, fitting, spec.array->most_running.value_or(left)}), 1);
  const std::int64_t waves = (left + at_once - 1) / at_once;
  const bool is_endless = block.length > limits::kDuration / std::max<std::int64_t>(waves, 1);
  return {.gpus = block.gpus * std::min(at_once, left),
          .length = is_endless ? sched::kForever : block.length * waves};
}

// Nodes that would have to be rented are no room to count on.
MilliGpus own_gpus(const State& state) {
  Gpus gpus;
  for (const auto& [name, slot] : state.nodes.in_order()) {
    const Node& node = *slot.node;
    const bool is_rented = node.machine && state.policy->pool_of(name)->is_rented();
    if (!is_rented && !node.is_lost && !node.drain)
      gpus = gpus + (node.hardware.working_gpus() - node.ailing_gpus).size();
  }
  return as_milli(gpus);
}

// Null if it is missing or stale.
const GridForecast* forecast_for(const State& state, const Job& job) {
  const GridForecast* forecast = state.grid.of(job.spec->optimize).get();
  return forecast != nullptr && forecast->good_until > state.now ? forecast : nullptr;
}

Instant latest_start(const Job& job, Duration length) {
  const JobSpec& spec = *job.spec;
  if (length >= spec.deadline.value_or(0s)) return job.submit;
  return job.submit + std::min(*spec.deadline - length, spec.max_wait.value_or(Duration::max()));
}

// The mean over a window is least where one of its ends meets the end of a step, or of the room.
std::vector<Instant> starts_worth_trying(std::span<const Series::Step> steps, const FullTimes& full,
                                         Duration length, Instant now, Instant latest) {
  std::vector<Instant> starts{now, latest};
  for (const Series::Step& step : steps) starts.insert(starts.end(), {step.from, step.until - length});
  for (const FullTimes::Span& span : full.spans())
    starts.insert(starts.end(), {span.until, span.from - length});
  std::erase_if(starts, [&](Instant start) { return start < now || start > latest; });
  std::ranges::sort(starts);
  return starts;
}

// It would overflow, rather than wait for the site's own nodes.
bool may_rent(const State& state, const Job& job) {
  return std::ranges::any_of(pools_for(state, job), &Pool::is_rented);
}

// The site's own nodes may be off by then.
Duration time_to_power_up(const Config& config) {
  Duration longest{};
  for (const Pool& pool : config.pools)
    longest = std::max(longest, pool.is_rented() ? 0s : pool.time_to_join());
  return longest;
}

struct Plan {
  const Job* job = nullptr;
  Block block;
  const GridForecast* forecast = nullptr;  // Null if it has no choice.
  Instant latest;
  std::optional<Instant> start;  // None if it is to stand in line now.
};

std::optional<double> mean_of(const Plan& plan, Instant start) {
  if (plan.forecast == nullptr || plan.block.length == sched::kForever) return std::nullopt;
  return plan.forecast->series.mean(start, start + plan.block.length);
}

// First each job gets any window that has room. Then each in turn moves to the best that the others leave
// it, so that no saving costs another job its deadline.
class Planner {
 public:
  explicit Planner(State& state)
      : state_(state), firm_(*state.policy, own_gpus(state), state.now), load_(firm_) {
    const JobTable::Snapshot jobs = state.jobs.snapshot();
    for (JobPtr job = jobs.next({}); job; job = jobs.next(job->id), ++work_) book_undeferred(*job);
    work_ += std::ssize(state.nodes.in_order());
  }

  [[nodiscard]] std::vector<Plan> plan() {
    std::vector<Plan> plans(state_.deferred.size());
    std::ranges::transform(state_.deferred, plans.begin(),
                           [this](JobId id) { return begin_plan(state_.job(id)); });
    // Those with the least choice first.
    std::ranges::sort(plans, {}, [](const Plan& each) { return std::pair(each.latest, each.job->id); });
    if (!seat_all(plans, Seating::kAsBefore)) seat_all(plans, Seating::kEarliest);
    for (Plan& each : plans | std::views::reverse) improve(each);
    if (is_crowded_) std::ranges::for_each(plans, [this](Plan& each) { improve(each); });
    for (Plan& each : plans) {
      if (each.start && waits_only_for_the_line(each)) each.start.reset();
    }
    return plans;
  }

  [[nodiscard]] std::int64_t work() const { return work_; }
  // How long some job without a limit will run.
  [[nodiscard]] bool has_guessed() const { return has_guessed_; }

 private:
  enum class Seating : std::uint8_t { kAsBefore, kEarliest };
  struct Window {
    Instant start;
    double mean = 0;
  };

  void book_undeferred(const Job& job) {
    const Attempt* attempt = job.live_attempt();
    const bool stands_in_line =
        attempt == nullptr && !job.ended() && !job.element && gate_of(job) == Gate::kOpen;
    if (stands_in_line ? may_rent(state_, job) : attempt == nullptr || !attempt->tasks.front().pool.empty())
      return;
    firm_.add(job, state_.now, block_of(state_, job, firm_.room_for(job)));
    has_guessed_ |= !job.spec->time;
  }

  Plan begin_plan(const Job& job) {
    Plan plan{.job = &job,
              .block = block_of(state_, job, firm_.room_for(job)),
              .forecast = forecast_for(state_, job)};
    plan.latest = latest_start(job, plan.block.length) - time_to_power_up(state_.config());
    if (plan.latest <= state_.now || !mean_of(plan, state_.now)) plan.forecast = nullptr;
    if (plan.forecast == nullptr) firm_.add(job, state_.now, plan.block);
    return plan;
  }

  // Returns whether each has found room.
  bool seat_all(std::span<Plan> plans, Seating seating) {
    load_ = firm_;
    for (Plan& each : plans) {
      each.start = seating == Seating::kAsBefore ? last_window_of(each) : std::nullopt;
      if (each.start) load_.add(*each.job, *each.start, each.block);
    }
    bool has_room_for_all = true;
    for (Plan& each : plans) {
      if (each.start || each.forecast == nullptr) continue;
      const std::vector<Window> windows = windows_for(each);
      if (!windows.empty()) each.start = windows.front().start;
      load_.add(*each.job, each.start.value_or(state_.now), each.block);
      has_room_for_all &= !windows.empty();
    }
    return has_room_for_all;
  }

  std::optional<Instant> last_window_of(const Plan& plan) {
    if (plan.forecast == nullptr || !plan.job->deferral) return std::nullopt;
    const Instant start = std::max(plan.job->deferral->until, state_.now);
    const bool holds = start <= plan.latest && full_times(load_, plan).has_room(start, plan.block.length);
    return holds ? std::optional(start) : std::nullopt;
  }

  void improve(Plan& plan) {
    constexpr double kNoise = 1e-9;
    if (!plan.start) return;
    load_.remove(*plan.job, *plan.start, plan.block);
    std::optional<Window> best;
    for (const Window& window : windows_for(plan)) {
      if (!best || window.mean < best->mean - (kNoise * (1 + std::abs(best->mean)))) best = window;
    }
    plan.start = best.transform([](const Window& window) { return window.start; });
    load_.add(*plan.job, plan.start.value_or(state_.now), plan.block);
  }

  // Then it may as well keep its place there.
  bool waits_only_for_the_line(const Plan& plan) {
    return firm_.has_backlog() && full_times(firm_, plan).first_room(state_.now) >= *plan.start;
  }

  // In order, those that have room and of which the forecast knows.
  std::vector<Window> windows_for(const Plan& plan) {
    const FullTimes full = full_times(load_, plan);
    is_crowded_ |= !full.spans().empty();
    const Duration length = plan.block.length;
    const auto steps = plan.forecast->series.steps_in(state_.now, plan.latest + length);
    std::vector<Window> windows;
    for (const Instant start : starts_worth_trying(steps, full, length, state_.now, plan.latest)) {
      ++work_;
      if (const auto mean = full.has_room(start, length) ? mean_of(plan, start) : std::nullopt)
        windows.push_back({.start = start, .mean = *mean});
    }
    return windows;
  }

  FullTimes full_times(const GpuLoad& load, const Plan& plan) {
    work_ += load.size();
    return load.too_full_for(*plan.job, plan.block.gpus, plan.latest + plan.block.length);
  }

  const State& state_;
  GpuLoad firm_;  // What runs or stands in line.
  GpuLoad load_;  // That, and the windows.
  bool is_crowded_ = false;
  bool has_guessed_ = false;
  std::int64_t work_ = 0;
};

Deferral deferral_of(const Plan& plan, Instant now) {
  const Deferral before = plan.job->deferral.value_or(Deferral{});
  const Instant start = plan.start.value_or(now);
  Deferral deferral{.until = start, .then = mean_of(plan, start).value_or(before.at_once)};
  deferral.at_once = before.at_once != 0 ? before.at_once : mean_of(plan, now).value_or(0);
  deferral.is_over = start == now;
  return deferral;
}

}  // namespace

void review_deferrals(State& state) {
  state.deferrals.begin(state.now);
  Planner planner(state);
  // Editing a job moves it, so all is read first.
  std::vector<std::pair<JobId, Deferral>> changed;
  for (const Plan& plan : planner.plan()) {
    const Deferral planned = deferral_of(plan, state.now);
    if (!planned.is_over) state.deferrals.wake_by(std::min(planned.until, plan.forecast->good_until));
    const Boxed<Deferral>& before = plan.job->deferral;
    if (!before || planned.is_over || before->until != planned.until || before->then != planned.then)
      changed.emplace_back(plan.job->id, planned);
  }
  for (const auto& [id, planned] : changed) {
    state.edit(id).deferral = planned;
    if (planned.is_over) reconsider(state, id);
  }
  if (planner.has_guessed()) state.deferrals.wake_by(state.now + kLeastGuess);
  if (planner.work() > kWorkWithoutRest) state.deferrals.rest(1ms * (planner.work() / kWorkForEachRest));
}

Reason reason_for_deferral(const State& state, const Job& job) {
  if (!job.deferral) return {.code = ReasonCode::kDeferred, .text = "the best time for it is being sought"};
  const Deferral& deferral = *job.deferral;
  const std::int64_t count = job.array ? job.spec->array->size() : 1;
  const double kwh = static_cast<double>(job.spec->total_gpus().count * count) / 1e3 *
                     state.config().gpu_watts / 1e3 * hours(job.spec->time.value_or(0s));
  const double saved = (deferral.at_once - deferral.then) * kwh;
  const std::string& currency = state.config().prices.currency;
  const bool is_for_carbon = job.spec->optimize == Optimize::kCarbon;
  std::string text = "it is deferred for " + rounded(std::max<Duration>(deferral.until - state.now, 1s));
  if (deferral.then >= deferral.at_once)
    return {.code = ReasonCode::kDeferred, .text = text + ", to the best window that has room for it"};
  text += ", until power is ";
  text += is_for_carbon
              ? fmt::format("cleanest: {:.0f} g/kWh instead of {:.0f}", deferral.then, deferral.at_once)
              : fmt::format("cheapest: {:.3f}{}{} a kWh instead of {:.3f}", deferral.then,
                            currency.empty() ? "" : " ", currency, deferral.at_once);
  if (deferral.then >= 0)
    text += fmt::format(", which saves {:.0f}%", 100 * (deferral.at_once - deferral.then) / deferral.at_once);
  if (saved > 0)
    text += is_for_carbon ? fmt::format(", about {} of CO2", mass_text(saved / 1e3))
                          : ", about " + money_text(saved, currency);
  return {.code = ReasonCode::kDeferred, .text = std::move(text)};
}

}  // namespace muster::control
