#include "sim/capacity.h"

#include <fmt/core.h>

#include <cmath>

#include "model/text.h"
#include "sim/summary.h"

namespace muster::sim {
namespace {

class FlowMeter {
 public:
  explicit FlowMeter(Period period)
      : period_(period), first_half_{.since = period.since, .until = period.since + (period.length() / 2)} {}

  void add_stay(const PastJob& job, Instant in, std::optional<Instant> out) {
    const auto was_there_at = [&](Instant time) { return in < time && out.value_or(Instant::max()) >= time; };
    const auto count = static_cast<double>(job.count);
    if (was_there_at(period_.since)) flow_.at_start += job.count;
    if (was_there_at(period_.until)) flow_.at_end += job.count;
    if (period_.contains(in)) flow_.arrivals += job.count;
    if (first_half_.contains(in)) early_arrivals_ += count;
    if (out && period_.contains(*out)) {
      flow_.departures += job.count;
      departed_seconds_ += count * seconds(*out - in);
    }
    const double inside = count * seconds(period_.overlap(in, out));
    job_seconds_ += inside;
    gpu_seconds_ += inside * static_cast<double>(job.gpus.count) / static_cast<double>(kOneGpu.count);
    early_job_seconds_ += count * seconds(first_half_.overlap(in, out));
  }

  [[nodiscard]] api::Flow result() const {
    const double length = seconds(period_.length());
    const double rate = static_cast<double>(flow_.arrivals) / length;
    api::Flow flow = flow_;
    flow.arrivals_per_hour = rate * 3600;
    flow.mean_time = flow.departures > 0 ? departed_seconds_ / static_cast<double>(flow.departures) : 0;
    flow.mean_jobs = job_seconds_ / length;
    flow.mean_gpus = gpu_seconds_ / length;
    flow.predicted_jobs = rate * flow.mean_time;
    if (flow.mean_jobs > 0) flow.error = (flow.predicted_jobs / flow.mean_jobs) - 1;
    flow.unsteady = doubts_about(flow);
    return flow;
  }

 private:
  // Rules of thumb, which docs/planning.md states.
  [[nodiscard]] std::vector<std::string> doubts_about(const api::Flow& flow) const {
    constexpr std::int64_t kFew = 30;
    if (flow.departures == 0) return {"no job left it"};
    if (flow.departures < kFew)
      return {fmt::format("only {} left it, which is too few to tell", counted(flow.departures, "job"))};

    std::vector<std::string> doubts;
    const double length = seconds(period_.length());
    const auto is_lopsided = [](double early, double late) {
      return std::max(early, late) > 2 * std::min(early, late);
    };
    if (std::abs(flow.at_end - flow.at_start) * 10 > flow.arrivals)
      doubts.push_back(fmt::format("it went from {} to {}", flow.at_start, counted(flow.at_end, "job")));
    if (flow.mean_time * 10 > length)
      doubts.push_back(fmt::format("a stay of {} is long beside the period",
                                   rounded(Duration{std::llround(flow.mean_time * 1000)})));
    if (const double late = static_cast<double>(flow.arrivals) - early_arrivals_;
        is_lopsided(early_arrivals_, late))
      doubts.push_back(fmt::format("{:.0f} jobs arrived in the first half, and {:.0f} in the second",
                                   early_arrivals_, late));
    const double early = 2 * early_job_seconds_ / length;
    if (const double late = (2 * flow.mean_jobs) - early;
        is_lopsided(early, late) && std::abs(early - late) >= 1)
      doubts.push_back(fmt::format(
          "it held {:.1f} jobs on average in the first half, and {:.1f} in the second", early, late));
    if (doubts.empty() && std::abs(flow.error.value_or(0)) > 0.1)
      doubts.emplace_back("much of the time is that of jobs which reach beyond the period");
    return doubts;
  }

  Period period_;
  Period first_half_;
  api::Flow flow_;  // Only its counts.
  double departed_seconds_ = 0;
  double job_seconds_ = 0;
  double gpu_seconds_ = 0;
  double early_arrivals_ = 0;
  double early_job_seconds_ = 0;
};

void add_waits(FlowMeter& line, const PastJob& job) {
  if (job.is_wait_known) line.add_stay(job, job.ready, job.runs.empty() ? job.end : job.runs.front().start);
  for (std::size_t next = 1; next < job.runs.size(); ++next)
    line.add_stay(job, job.runs[next - 1].end.value(), job.runs[next].start);
  const std::optional<Instant> last_end = job.runs.empty() ? std::nullopt : job.runs.back().end;
  if (last_end && job.end.value_or(Instant::max()) > *last_end) line.add_stay(job, *last_end, job.end);
}

}  // namespace

api::Capacity capacity_of(std::span<const PastJob> jobs, Period period) {
  FlowMeter line(period);
  FlowMeter system(period);
  for (const PastJob& job : jobs) {
    add_waits(line, job);
    system.add_stay(job, job.ready, job.end);
  }
  return {.since = period.since, .until = period.until, .line = line.result(), .system = system.result()};
}

}  // namespace muster::sim
