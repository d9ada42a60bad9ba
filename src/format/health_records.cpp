// The health of nodes, and the rules for their upkeep.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "format/records.h"
#include "model/limits.h"
#include "model/text.h"

namespace muster::format {
namespace {

using namespace std::string_view_literals;

Result<> validate(const Check& check) {
  MUSTER_TRY(validate_name("check", check.name));
  if (check.command.words.empty()) return fail(ErrorCode::kInvalid, "the check's command is empty");
  if (!check.every && !check.before_job && !check.after_job) {
    return fail(ErrorCode::kInvalid, fmt::format("check '{}' would never run", check.name),
                "give it `every`, `before_job: true` or `after_job: true`");
  }
  if (std::min(check.every.value_or(check.timeout), check.timeout) < 100ms)
    return fail(ErrorCode::kInvalid, "a check's `every` and `timeout` must be at least 0.1s");
  return {};
}

Result<> validate(const Quarantine& rule) {
  constexpr int kMostFailures = 1000;
  if (rule.failures == 0 ||
      (rule.users >= 2 && rule.failures >= rule.users && rule.failures <= kMostFailures))
    return {};
  return fail(ErrorCode::kInvalid,
              fmt::format("`users` must be at least 2, and `failures` from that to {}", kMostFailures),
              "`failures: 0` turns quarantine off");
}

Result<> validate(const HealthRules& rules) {
  if (rules.checks.size() > limits::kChecks)
    return fail(ErrorCode::kTooLarge, fmt::format("beyond the limit of {} checks", limits::kChecks));
  for (const Check& check : rules.checks) {
    if (std::ranges::count(rules.checks, check.name, &Check::name) > 1)
      return fail(ErrorCode::kInvalid, "there are two checks named " + in_quotes(check.name));
  }
  if (std::min({rules.gpu_interval, rules.recheck, rules.hook_timeout}) < 100ms)
    return fail(ErrorCode::kInvalid, "gpu_interval, recheck and hook_timeout must be at least 0.1s");
  return {};
}

Result<> validate(const AlertReceiver& receiver) {
  const std::string& url = receiver.url;
  if (url.empty() == receiver.command.words.empty())
    return fail(ErrorCode::kInvalid, "a receiver needs either `url` or `command`");
  if (receiver.timeout < 100ms) return fail(ErrorCode::kInvalid, "its timeout must be at least 0.1s");
  if (url.empty()) return {};
  const auto is_blank = [](unsigned char letter) { return letter <= ' '; };
  if ((!url.starts_with("https://") && !url.starts_with("http://")) || std::ranges::any_of(url, is_blank))
    return fail(ErrorCode::kInvalid, "`url` must begin with https:// or http://, and have no blanks");
  if (!receiver.secret.empty()) return {};
  return fail(ErrorCode::kInvalid, "a webhook needs a `secret`, with which its alerts are signed",
              "`openssl rand -hex 32` makes one");
}

template <class T>
void check(Reader& reader, const Value& value, void* record) {
  if (const Result<> valid = validate(*static_cast<const T*>(record)); !valid)
    reader.problem(value, valid.error());
}

}  // namespace

Names names_of(Tag<GpuGrade>) {
  static constexpr std::array kNames{"healthy"sv, "degrading"sv, "failed"sv};
  return kNames;
}

Names names_of(Tag<Chore::Kind>) {
  static constexpr std::array kNames{"repair"sv, "reboot"sv};
  return kNames;
}

Names names_of(Tag<AlertKind>) {
  static constexpr std::array kNames{"job.started"sv,   "job.completed"sv, "job.failed"sv,   "job.timeout"sv,
                                     "job.cancelled"sv, "job.requeued"sv,  "job.stalled"sv,  "node.down"sv,
                                     "node.lost"sv,     "node.up"sv,       "node.drained"sv, "node.resumed"sv,
                                     "check.failed"sv,  "gpu.degrading"sv, "gpu.failed"sv,   "gpu.healthy"sv,
                                     "budget.near"sv,   "budget.spent"sv};
  return kNames;
}

const Record& record_of(Tag<Evidence>) {
  using T = Evidence;
  static const Record kRecord{
      "Evidence",
      {field<&T::text>("text"), field<&T::points>("points", "Off the score"), field<&T::at>("at")}};
  return kRecord;
}

const Record& record_of(Tag<GpuHealth>) {
  using T = GpuHealth;
  static const Record kRecord{
      "GpuHealth",
      {field<&T::index>("index"), field<&T::grade>("grade"), field<&T::score>("score", "From 100 down to 0"),
       field<&T::since>("since", "It has had that grade"),
       field<&T::evidence>("evidence", "The weightiest first")}};
  return kRecord;
}

const Record& record_of(Tag<FailedCheck>) {
  using T = FailedCheck;
  static const Record kRecord{
      "FailedCheck", {field<&T::name>("name"), field<&T::output>("output"), field<&T::since>("since")}};
  return kRecord;
}

const Record& record_of(Tag<Chore>) {
  static const Record kRecord{"Chore", {field<&Chore::kind>("kind"), field<&Chore::ordered>("ordered")}};
  return kRecord;
}

const Record& record_of(Tag<ChoreResult>) {
  using T = ChoreResult;
  static const Record kRecord{
      "ChoreResult",
      {field<&T::ordered>("ordered"), field<&T::succeeded>("succeeded"), field<&T::output>("output")}};
  return kRecord;
}

const Record& record_of(Tag<NodeHealth>) {
  using T = NodeHealth;
  static const Record kRecord{
      "NodeHealth",
      {field<&T::gpus>("gpus"), field<&T::cleared>("cleared"), field<&T::failing>("failing"),
       field<&T::missing_gpus>("missing_gpus"), field<&T::unchecked>("unchecked"),
       field<&T::last_chore>("last_chore"), field<&T::reclaim_at>("reclaim_at")}};
  return kRecord;
}

const Record& record_of(Tag<Check>) {
  using T = Check;
  static const Record kRecord{
      "Check",
      {field<&T::name>("name").as_required(), field<&T::command>("command").as_required(),
       field<&T::every>("every"), field<&T::before_job>("before_job"), field<&T::after_job>("after_job"),
       field<&T::timeout>("timeout"), field<&T::nodes>("nodes")},
      check<T>};
  return kRecord;
}

const Record& record_of(Tag<Quarantine>) {
  using T = Quarantine;
  static const Record kRecord{
      "Quarantine",
      {field<&T::failures>("failures"), field<&T::users>("users"), field<&T::within>("within")},
      check<T>};
  return kRecord;
}

const Record& record_of(Tag<HealthRules>) {
  using T = HealthRules;
  static const Record kRecord{
      "HealthRules",
      {field<&T::gpu_interval>("gpu_interval"), field<&T::checks>("checks"), field<&T::recheck>("recheck"),
       field<&T::repair>("repair"), field<&T::reboot>("reboot"), field<&T::hook_timeout>("hook_timeout"),
       field<&T::max_drained>("max_drained"), field<&T::quarantine>("quarantine")},
      check<T>};
  return kRecord;
}

const Record& record_of(Tag<AlertReceiver>) {
  using T = AlertReceiver;
  static const Record kRecord{
      "AlertReceiver",
      {field<&T::url>("url"), field<&T::secret>("secret"), field<&T::command>("command"),
       field<&T::events>("events"), field<&T::timeout>("timeout")},
      check<T>};
  return kRecord;
}

}  // namespace muster::format
