#include "server/usage_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>

#include "model/limits.h"

namespace muster::server {
namespace {

using api::UsageKey;
using Kind = LedgerEntry::Kind;

void add_to(api::UsageRow& row, const LedgerEntry& entry, Instant from, Instant until,
            const Footprint& footprint) {
  const Duration time = until - from;
  row.cost += footprint.cost(entry, from, until);
  if (footprint.knows_carbon()) row.carbon_kg += footprint.carbon_kg(entry, from, until);
  const double gpu_hours = static_cast<double>(entry.micro_gpus) / 1e6 * hours(time);
  const double cpu_hours = static_cast<double>(entry.cpus.count) / 1e3 * hours(time);
  switch (entry.kind) {
    case Kind::kHeld:
      row.gpu_hours += gpu_hours;
      row.cpu_hours += cpu_hours;
      break;
    case Kind::kMeasured:
      row.measured_gpu_hours += gpu_hours;
      row.used_gpu_hours += static_cast<double>(entry.busy_micro_gpus) / 1e6 * hours(time);
      row.energy_kwh += static_cast<double>(entry.milliwatts) / 1e6 * hours(time);
      break;
    case Kind::kLostToPreemption: row.preempted_gpu_hours += gpu_hours; break;
    case Kind::kLostToFault: row.faulted_gpu_hours += gpu_hours; break;
  }
}

std::string key_of(UsageKey key, const LedgerEntry& entry, Instant at) {
  switch (key) {
    case UsageKey::kUser: return entry.user;
    case UsageKey::kQueue: return entry.leaf();
    case UsageKey::kProject: return entry.project;
    case UsageKey::kGpuType: return entry.gpu_type;
    case UsageKey::kPool: return entry.pool;
    case UsageKey::kDay: return date_text(at);
    case UsageKey::kMonth: return date_text(at).substr(0, std::string_view("2026-03").size());
    case UsageKey::kJob: break;
  }
  return to_text(entry.job);
}

bool is_a_date(UsageKey key) { return key == UsageKey::kDay || key == UsageKey::kMonth; }

class Accountant {
 public:
  Accountant(const UsageEnquiry& enquiry, Footprint footprint)
      : enquiry_(enquiry),
        footprint_(std::move(footprint)),
        query_(enquiry.query),
        date_(std::ranges::find_if(query_.by, is_a_date) - query_.by.begin()),
        keys_(query_.by.size()),
        report_{.since = query_.since.value(),
                .until = query_.until.value(),
                .by = query_.by,
                .has_prices = !footprint_.prices().empty(),
                .has_carbon = footprint_.knows_carbon(),
                .currency = footprint_.prices().currency} {}

  Result<> add(const LedgerEntry& entry) {
    const Instant start = std::max(entry.start, report_.since);
    const Instant end = std::min(entry.end, report_.until);
    if (start >= end || !counts(entry)) return {};
    add_to(report_.total, entry, start, end, footprint_);
    if (entry.kind == Kind::kMeasured) note_diligence(entry, start, end);
    if (entry.kind == Kind::kHeld && report_.has_carbon)
      gpu_hours_without_intensity_ += static_cast<double>(entry.micro_gpus) / 1e6 *
                                      hours(footprint_.time_without_intensity(entry, start, end));
    for (Instant from = start; from < end;) {
      const Instant to = date_ < keys_.size() ? std::min(term_end(Term::kDay, from), end) : end;
      for (std::size_t at = 0; at < keys_.size(); ++at) keys_[at] = key_of(query_.by[at], entry, from);
      add_to(rows_[keys_], entry, from, to, footprint_);
      from = to;
    }
    if (rows_.size() <= limits::kUsageRows) return {};
    return fail(ErrorCode::kTooLarge, fmt::format("that makes more than {} rows", limits::kUsageRows),
                "ask for a shorter period, or by fewer keys");
  }

  api::Usage finish() && {
    for (auto& [keys, row] : rows_) report_.rows.emplace_back(std::move(row)).keys = keys;
    std::ranges::sort(report_.rows, {}, [&](const api::UsageRow& row) {
      const std::string_view date = date_ < row.keys.size() ? std::string_view(row.keys[date_]) : "";
      return std::make_tuple(date, -row.gpu_hours, -row.cpu_hours, std::cref(row.keys));
    });
    point_out_idle_jobs();
    if (const double unknown = gpu_hours_without_intensity_; unknown > report_.total.gpu_hours / 100)
      report_.notes.push_back(
          fmt::format("the CO2 leaves out {:.0f}% of these GPU hours, for which no intensity is on record",
                      100 * unknown / report_.total.gpu_hours));
    return std::move(report_);
  }

 private:
  struct Diligence {
    std::string user;
    std::string queue;
    Duration measured_for{};
    api::UsageRow sums;
  };

  [[nodiscard]] bool counts(const LedgerEntry& entry) const {
    const auto allows = [](const std::string& wanted, const std::string& actual) {
      return wanted.empty() || wanted == actual;
    };
    return allows(query_.user, entry.user) && allows(query_.project, entry.project) &&
           allows(query_.gpu_type, entry.gpu_type) &&
           (query_.queue.empty() || (entry.queue + "/").contains("/" + query_.queue + "/") ||
            enquiry_.queues.contains(entry.queue)) &&
           enquiry_.sight.takes_in(entry.leaf(), entry.user == enquiry_.asker);
  }

  void note_diligence(const LedgerEntry& entry, Instant from, Instant until) {
    if (entry.micro_gpus == 0) return;
    Diligence& job = diligence_[entry.job];
    job.user = entry.user;
    job.queue = entry.leaf();
    job.measured_for += until - from;
    add_to(job.sums, entry, from, until, footprint_);
  }

  void point_out_idle_jobs() {
    constexpr std::size_t kMost = 20;
    const boost::unordered_flat_map<JobId, Instant> idle_now(enquiry_.idle_now.begin(),
                                                             enquiry_.idle_now.end());
    std::vector<api::IdleJob>& idle = report_.idle_jobs;
    for (const auto& [id, job] : diligence_) {
      const double percent = 100 * job.sums.used_gpu_hours / job.sums.measured_gpu_hours;
      const auto since = idle_now.find(id);
      const bool is_idle_now = since != idle_now.end() && since->second < report_.until;
      if (!is_idle_now && (percent >= query_.idle_below || job.measured_for < query_.idle_for)) continue;
      idle.push_back({.job = id,
                      .user = job.user,
                      .queue = job.queue,
                      .idle_gpu_hours = job.sums.measured_gpu_hours - job.sums.used_gpu_hours,
                      .utilization = percent,
                      .idle_since = is_idle_now ? std::optional(since->second) : std::nullopt});
    }
    std::ranges::sort(idle, {},
                      [](const api::IdleJob& job) { return std::pair(-job.idle_gpu_hours, job.job); });
    idle.resize(std::min(idle.size(), kMost));
  }

  const UsageEnquiry& enquiry_;
  Footprint footprint_;
  double gpu_hours_without_intensity_ = 0;
  const api::UsageQuery& query_;
  std::size_t date_;  // The position of the first key that is one; past the end if none is.
  std::vector<std::string> keys_;
  api::Usage report_;
  boost::unordered_flat_map<std::vector<std::string>, api::UsageRow> rows_;
  boost::unordered_flat_map<JobId, Diligence> diligence_;
};

}  // namespace

Result<api::Usage> report_usage(const UsageEnquiry& enquiry, store::Store& store,
                                const std::function<bool()>& is_wanted) {
  Result<Series> intensity = store.grid_values(Optimize::kCarbon, *enquiry.query.since, *enquiry.query.until);
  MUSTER_TRY(intensity);
  Footprint footprint = enquiry.footprint;
  footprint.set_intensity(std::move(*intensity));
  Accountant accountant(enquiry, std::move(footprint));
  // The store is read later than these were taken, and may have got them meanwhile.
  boost::unordered_flat_map<std::pair<JobId, std::int64_t>, std::uint8_t> counted;
  const auto span_of = [](const LedgerEntry& entry) {
    return std::pair(entry.job, entry.start.time_since_epoch().count());
  };
  const auto bit_of = [](const LedgerEntry& entry) {
    return static_cast<std::uint8_t>(1U << std::to_underlying(entry.kind));
  };
  const auto add_open = [&](const std::vector<LedgerEntry>& entries) -> Result<> {
    for (const LedgerEntry& entry : entries) {
      counted[span_of(entry)] |= bit_of(entry);
      MUSTER_TRY(accountant.add(entry));
    }
    return {};
  };
  MUSTER_TRY(add_open(enquiry.open));
  for (JobPtr job = enquiry.live.next({}); job; job = enquiry.live.next(job->id)) {
    if (const Attempt* attempt = job->live_attempt())
      MUSTER_TRY(add_open(entries_of(*job, *attempt, enquiry.now)));
  }
  MUSTER_TRY(store.read_ledger(
      *enquiry.query.since, *enquiry.query.until, [&](const LedgerEntry& entry) -> Result<> {
        if (!is_wanted()) return fail(ErrorCode::kUnavailable, "the report was given up");
        const auto known = counted.find(span_of(entry));
        return known != counted.end() && (known->second & bit_of(entry)) != 0 ? Result<>()
                                                                              : accountant.add(entry);
      }));

  api::Usage report = std::move(accountant).finish();
  for (api::IdleJob& idle : report.idle_jobs) {
    const Result<std::optional<Job>> job = store.find_job(idle.job);
    if (job && *job) idle.name = (*job)->name();
  }
  if (!enquiry.sight.is_unlimited) report.notes.emplace_back("this is only of the jobs that you may see");
  return report;
}

}  // namespace muster::server
