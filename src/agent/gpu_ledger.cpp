#include "agent/gpu_ledger.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "agent/xids.h"
#include "format/records.h"
#include "model/text.h"

namespace muster::agent {
namespace {

// A card leaves service at one score and returns only at a higher one, which it must keep for some looks; for
// twice as many after each relapse.
constexpr int kDegradingAt = 60;
constexpr int kHealthyAt = 80;
constexpr int kCalmLooks = 12;
constexpr int kMostDoublings = 8;
constexpr Duration kRelapsesForgottenAfter = 24h;

constexpr int kFullLevel = 12;
constexpr Duration kHalfLife = 6h;
constexpr Duration kLongHalfLife = 24h * 7;
constexpr std::int64_t kMilli = 1000;
constexpr std::size_t kKeptIncidents = 16;
constexpr int kHotCelsius = 90;

std::int64_t faded(std::int64_t amount, Duration age, Duration half_life = kHalfLife) {
  const double halvings = std::chrono::duration<double>(std::max<Duration>(age, 0s)) / half_life;
  return std::llround(static_cast<double>(amount) * std::exp2(-halvings));
}

int points_of(const GpuLedger::Mark& mark, Instant now) {
  return mark.is_fatal ? GpuHealth::kFullScore : static_cast<int>(faded(mark.points, now - mark.at));
}

// A card's first reading only sets the count, as does one after the counter was reset.
std::int64_t rise_of(std::optional<std::int64_t>& known, std::optional<std::int64_t> read) {
  constexpr std::int64_t kMostAtOnce = 1'000'000'000;
  if (!read) return 0;
  return std::clamp<std::int64_t>(*read - std::exchange(known, read).value_or(*read), 0, kMostAtOnce);
}

int score_of(const std::vector<Evidence>& evidence) {
  int score = GpuHealth::kFullScore;
  for (const Evidence& each : evidence) score -= each.points;
  return std::max(score, 0);
}

}  // namespace

void GpuLedger::observe(const GpuSample& sample, Instant now) {
  for (const int xid : sample.xids) take_xid(xid, now);
  const bool has_failed =
      std::ranges::any_of(marks_, [](const auto& entry) { return entry.second.is_fatal; });
  if (sample.is_lost && !has_failed) {
    add_mark("lost", {.text = "the driver has lost it", .at = now, .is_fatal = true}, 0);
    add_incident({.at = now, .is_hardware = true, .text = "the driver has lost it"});
  }
  take_memory_errors(sample, now);
  take_conditions(sample, now);
  std::erase_if(marks_, [&](const auto& entry) { return points_of(entry.second, now) == 0; });
  regrade(now);
}

void GpuLedger::take_xid(int xid, Instant now) {
  const XidMeaning meaning = meaning_of(xid);
  const std::string text = fmt::format("Xid {}, {}", xid, meaning.text);
  if (meaning.points > 0)
    add_mark(fmt::format("xid {}", xid),
             {.text = text, .points = meaning.points, .at = now, .is_fatal = meaning.is_fatal()},
             meaning.most);
  if (meaning.culprit != XidMeaning::Culprit::kNobody)
    add_incident({.at = now,
                  .xid = xid,
                  .is_hardware = meaning.culprit == XidMeaning::Culprit::kHardware,
                  .text = text});
}

void GpuLedger::take_memory_errors(const GpuSample& sample, Instant now) {
  if (const std::int64_t more = rise_of(corrected_, sample.corrected_errors); more > 0) {
    const Duration age = now - std::exchange(last_corrected_, now);
    recent_ = faded(recent_, age) + (more * kMilli);
    usual_ = faded(usual_, age, kLongHalfLife) + (more * kMilli);
  }
  if (const std::int64_t more = rise_of(uncorrected_, sample.uncorrected_errors); more > 0) {
    const std::string text =
        fmt::format("{} ({} in its life)", counted(more, "uncorrected memory error"), *uncorrected_);
    add_mark("uncorrected", {.text = text, .points = 45, .at = now}, 90);
    add_incident({.at = now, .is_hardware = true, .text = text});
  }
  if (const std::int64_t more = rise_of(remapped_, sample.remapped_rows); more > 0) {
    const std::string text = fmt::format("rows of its memory were remapped ({} in its life)", *remapped_);
    add_mark("remapped",
             {.text = text, .points = static_cast<int>(std::min<std::int64_t>(more, 6) * 10), .at = now}, 60);
  }
  if (sample.remap_failed)
    add_mark("remap", {.text = "a row of its memory could not be remapped", .at = now, .is_fatal = true}, 0);
}

void GpuLedger::take_conditions(const GpuSample& sample, Instant now) {
  const auto at_once = [&](const char* kind, bool holds, const char* text) {
    track(kind, holds, {.text = text, .points = 50, .since = now}, kFullLevel);
  };
  const auto gradually = [&](const char* kind, bool holds, std::string text, int points) {
    track(kind, holds, {.text = std::move(text), .points = points, .since = now}, 1);
  };
  at_once("hang", false, "");
  at_once("remap", sample.remap_pending, "a row of its memory will be remapped only when it is reset");
  at_once("reset", sample.asks_for_reset, "the driver asks for it to be reset");

  const int celsius = sample.reading.temperature.value_or(0);
  gradually("heat", celsius >= kHotCelsius, fmt::format("it is at {} °C", celsius), 15);
  gradually("slowed", sample.is_slowed, "it is slowing itself down, for heat or for want of power", 50);
  most_links_ = std::max(most_links_, sample.links_up.value_or(0));
  gradually("links", sample.links_up.value_or(most_links_) < most_links_,
            fmt::format("only {} of its {} NVLinks are up", sample.links_up.value_or(0), most_links_), 50);

  // A display server or a monitor takes little.
  const auto largest = std::ranges::max_element(sample.strangers, {}, &GpuProcess::memory);
  const GpuProcess stranger = largest == sample.strangers.end() ? GpuProcess{} : *largest;
  gradually("stranger", stranger.memory >= kGibibyte,
            fmt::format("process {}, which belongs to no job, has {} of its memory", stranger.pid,
                        rounded(stranger.memory)),
            50);
}

void GpuLedger::add_mark(const std::string& kind, Mark mark, int most) {
  Mark& kept = marks_[kind];
  if (kept.is_fatal) return;
  mark.points = std::min(points_of(kept, mark.at) + mark.points, most);
  kept = std::move(mark);
}

// A program that errs in a loop must not push the hardware's faults out.
void GpuLedger::add_incident(Incident incident) {
  if (incidents_.size() >= kKeptIncidents) {
    const auto programs = std::ranges::find(incidents_, false, &Incident::is_hardware);
    incidents_.erase(programs == incidents_.end() ? incidents_.begin() : programs);
  }
  incidents_.push_back(std::move(incident));
}

void GpuLedger::track(const std::string& kind, bool holds, Condition condition, int step) {
  if (holds) {
    Condition& kept = conditions_.try_emplace(kind, condition).first->second;
    kept.text = std::move(condition.text);
    kept.level = std::min(kept.level + step, kFullLevel);
  } else if (const auto kept = conditions_.find(kind); kept != conditions_.end()) {
    kept->second.level -= step;
    if (kept->second.level <= 0) conditions_.erase(kept);
  }
}

void GpuLedger::note_hang(Instant now) {
  track("hang", true, {.text = "its driver does not answer", .points = 50, .since = now}, kFullLevel);
  regrade(now);
}

void GpuLedger::note_reboot(Instant now) {
  for (auto& [kind, mark] : marks_) {
    if (mark.is_fatal) mark = {.text = mark.text + ", before the last boot", .points = 30, .at = now};
  }
  conditions_.clear();
  if (grade_ == GpuGrade::kFailed || score_of(evidence(now)) >= kHealthyAt) {
    grade_ = GpuGrade::kHealthy;
    since_ = now;
  }
  regrade(now);
}

void GpuLedger::clear(Instant now) {
  GpuLedger fresh;
  fresh.corrected_ = corrected_;
  fresh.uncorrected_ = uncorrected_;
  fresh.remapped_ = remapped_;
  fresh.incidents_ = std::move(incidents_);
  fresh.since_ = now;
  *this = std::move(fresh);
}

void GpuLedger::regrade(Instant now) {
  const int score = score_of(evidence(now));
  calm_looks_ = score >= kHealthyAt && grade_ != GpuGrade::kHealthy ? calm_looks_ + 1 : 0;
  GpuGrade grade = grade_;
  if (std::ranges::any_of(marks_, [](const auto& entry) { return entry.second.is_fatal; })) {
    grade = GpuGrade::kFailed;
  } else if (score <= kDegradingAt) {
    grade = GpuGrade::kDegrading;
  } else if (calm_looks_ >= kCalmLooks << relapses_) {
    grade = GpuGrade::kHealthy;
  }
  if (grade == grade_) return;
  if (grade_ == GpuGrade::kHealthy)
    relapses_ = now < since_ + kRelapsesForgottenAfter ? std::min(relapses_ + 1, kMostDoublings) : 0;
  grade_ = grade;
  since_ = now;
}

std::vector<Evidence> GpuLedger::evidence(Instant now) const {
  std::vector<Evidence> all;
  all.reserve(marks_.size() + conditions_.size());
  for (const auto& [kind, mark] : marks_)
    all.push_back({.text = mark.text, .points = points_of(mark, now), .at = mark.at});
  for (const auto& [kind, condition] : conditions_)
    all.push_back({.text = condition.text,
                   .points = condition.points * condition.level / kFullLevel,
                   .at = condition.since});

  // At a steady rate, the short memory holds a 28th of the long one.
  const std::int64_t recent = faded(recent_, now - last_corrected_) / kMilli;
  const bool is_rising = recent_ * 4 > usual_;
  all.push_back({.text = fmt::format("{} lately, {}", counted(recent, "corrected memory error"),
                                     is_rising ? "and rising" : "at its usual rate"),
                 .points = static_cast<int>(std::min<std::int64_t>(recent / (is_rising ? 2 : 20), 60)),
                 .at = last_corrected_});

  std::erase_if(all, [](const Evidence& each) { return each.points == 0; });
  std::ranges::sort(all, {},
                    [](const Evidence& each) { return std::tuple(-each.points, each.at, each.text); });
  return all;
}

GpuHealth GpuLedger::health(int index, Instant now) const {
  GpuHealth health{.index = index, .grade = grade_, .since = since_, .evidence = evidence(now)};
  health.score = score_of(health.evidence);
  return health;
}

const Incident* GpuLedger::incident_since(Instant start) const {
  const Incident* found = nullptr;
  for (const Incident& incident : incidents_) {
    if (incident.at >= start && (found == nullptr || (incident.is_hardware && !found->is_hardware)))
      found = &incident;
  }
  return found;
}

using format::field;
using format::Record;
using format::Tag;

const Record& record_of(Tag<Incident>) {
  using T = Incident;
  static const Record kRecord{"Incident",
                              {field<&T::at>("at"), field<&T::xid>("xid"),
                               field<&T::is_hardware>("is_hardware"), field<&T::text>("text")}};
  return kRecord;
}

const Record& record_of(Tag<GpuLedger::Mark>) {
  using T = GpuLedger::Mark;
  static const Record kRecord{"Mark",
                              {field<&T::text>("text"), field<&T::points>("points"), field<&T::at>("at"),
                               field<&T::is_fatal>("is_fatal")}};
  return kRecord;
}

const Record& record_of(Tag<GpuLedger::Condition>) {
  using T = GpuLedger::Condition;
  static const Record kRecord{"Condition",
                              {field<&T::text>("text"), field<&T::points>("points"),
                               field<&T::level>("level"), field<&T::since>("since")}};
  return kRecord;
}

const Record& record_of(Tag<GpuLedger>) {
  using T = GpuLedger;
  static const Record kRecord{
      "GpuLedger",
      {field<&T::corrected_>("corrected"), field<&T::uncorrected_>("uncorrected"),
       field<&T::remapped_>("remapped"), field<&T::recent_>("recent"), field<&T::usual_>("usual"),
       field<&T::last_corrected_>("last_corrected"), field<&T::most_links_>("most_links"),
       field<&T::marks_>("marks"), field<&T::conditions_>("conditions"), field<&T::incidents_>("incidents"),
       field<&T::grade_>("grade"), field<&T::since_>("since"), field<&T::relapses_>("relapses")}};
  return kRecord;
}

}  // namespace muster::agent
