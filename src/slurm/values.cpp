#include "slurm/values.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "format/dependencies.h"
#include "format/ranges.h"
#include "format/slurm_variables.h"
#include "format/units.h"
#include "model/limits.h"
#include "model/text.h"
#include "os/process.h"
#include "slurm/options.h"

namespace muster::slurm {
namespace {

// By Milestone.
constexpr std::array<std::string_view, 6> kDependencyWords{"afterok", "afternotok", "afterany",
                                                           "after",   "aftercorr",  "singleton"};

std::unexpected<Error> not_a(std::string_view what, std::string_view text, std::string_view examples) {
  return fail(ErrorCode::kInvalid, fmt::format("{} is not {}", in_quotes(text), what),
              fmt::format("write it like {}", examples));
}

bool is_number(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

std::optional<Duration> offset_in(std::string_view text) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const Result<std::int64_t> count = format::parse_integer(text.substr(0, digits), 0, 1'000'000'000);
  for (const auto& [unit, length] : {std::pair<std::string_view, Duration>("seconds", 1s),
                                     {"minutes", 1min},
                                     {"hours", 1h},
                                     {"days", 24h},
                                     {"weeks", 24h * 7}}) {
    if (count && unit.starts_with(text.substr(digits))) return std::min(length * *count, limits::kDuration);
  }
  return std::nullopt;
}

// Fills in the parts of `when` that the text gives, if all of it is in one of the forms.
bool matches(const std::string& text, std::initializer_list<const char*> forms, std::tm& when) {
  for (const char* form : forms) {
    std::tm tried = when;
    const char* end = ::strptime(text.c_str(), form, &tried);
    if (end == nullptr || *end != '\0') continue;
    when = tried;
    return true;
  }
  return false;
}

Instant instant_of(std::tm when) {
  when.tm_isdst = -1;
  return Instant{std::chrono::seconds(std::mktime(&when))};
}

std::tm local(Instant at) {
  const std::time_t seconds = at.time_since_epoch() / 1s;
  std::tm when{};
  return ::localtime_r(&seconds, &when) == nullptr ? std::tm{} : when;
}

Result<> add_dependencies(std::string_view text, std::vector<Dependency>& all) {
  std::vector<std::string_view> parts = format::split(text, ':');
  if (parts.size() == 1 && is_number(parts[0])) parts.insert(parts.begin(), "afterany");
  const auto* const word = parts.empty() ? kDependencyWords.end()
                                         : std::ranges::find(kDependencyWords, format::lower_case(parts[0]));
  const auto on = static_cast<Milestone>(word - kDependencyWords.begin());
  if (word == kDependencyWords.end() || (on == Milestone::kNamesakes) != (parts.size() == 1))
    return not_a("a dependency", text,
                 "afterok:12, afterany:12:13, afternotok:12, after:12+5, aftercorr:12 or singleton");
  if (on == Milestone::kNamesakes) all.push_back({.on = on});
  for (std::string_view job : std::span(parts).subspan(1)) {
    Duration delay{};
    if (const std::size_t plus = job.find('+'); plus != std::string_view::npos && on == Milestone::kStarted) {
      const Result<std::int64_t> minutes =
          format::parse_integer(job.substr(plus + 1), 0, limits::kDuration / 1min);
      MUSTER_TRY(minutes);
      delay = 1min * *minutes;
      job = job.substr(0, plus);
    }
    const Result<JobRef> ref =
        format::parse_job_ref(job.ends_with("_*") ? job.substr(0, job.size() - 2) : job);
    MUSTER_TRY(ref);
    all.push_back({.on = on, .job = *ref, .delay = delay});
  }
  return {};
}

Result<> add_jobs(std::string_view text, std::vector<StepName>& all) {
  const auto refusal = fail(ErrorCode::kInvalid, "Invalid job id " + in_quotes(text),
                            "write it like 12, 12_3, 12_[1-3] or 12.0");
  StepName name;
  if (const std::size_t dot = text.find('.'); dot != std::string_view::npos) {
    const Result<std::int64_t> step = format::parse_integer(text.substr(dot + 1), 0, INT32_MAX);
    name.is_batch = text.substr(dot + 1) == "batch";
    if (!step && !name.is_batch) return refusal;
    if (step) name.step = static_cast<int>(*step);
    text = text.substr(0, dot);
  }
  const std::size_t bracket = text.ends_with(']') ? text.find("_[") : std::string_view::npos;
  const Result<JobRef> job =
      format::parse_job_ref(text.substr(0, text.ends_with("_*") ? text.size() - 2 : bracket));
  if (!job) return refusal;
  name.job = *job;
  if (bracket == std::string_view::npos) {
    all.push_back(name);
    return {};
  }
  const Result<ArraySpec> indices = format::parse_array(text.substr(bracket + 2, text.size() - bracket - 3));
  MUSTER_TRY(indices);
  for (const IndexRange& range : indices->ranges) {
    for (name.job.index = range.first; name.job.index <= range.last; *name.job.index += range.step)
      all.push_back(name);
  }
  return {};
}

}  // namespace

Result<std::optional<Duration>> parse_time_limit(std::string_view text) {
  if (same_word(text, "unlimited") || same_word(text, "infinite") || text == "-1") return std::nullopt;
  const auto refusal = not_a("a time limit", text, "90 (minutes), 2:30:00 or 1-12");
  const std::size_t dash = text.find('-');
  std::vector<std::string_view> parts = lines_in(text.substr(dash + 1), ':');
  if (parts.empty() || parts.size() > 3 || text.ends_with(':')) return refusal;
  if (dash == std::string_view::npos && parts.size() < 3) parts.insert(parts.begin(), "0");
  parts.insert(parts.begin(), dash == std::string_view::npos ? "0" : text.substr(0, dash));
  constexpr std::array<Duration, 4> kUnits{24h, 1h, 1min, 1s};
  Duration total{};
  for (std::size_t at = 0; at < parts.size(); ++at) {
    const Result<std::int64_t> count = format::parse_integer(parts[at], 0, 1'000'000'000);
    if (!count) return refusal;
    total += kUnits.at(at) * *count;
  }
  // Slurm counts in minutes, and scripts may lean on the seconds that they gain.
  return total == 0s ? std::nullopt : std::optional<Duration>(std::chrono::ceil<std::chrono::minutes>(total));
}

Result<Bytes> parse_memory(std::string_view text) {
  const Result<Bytes> size =
      format::parse_size(is_number(text) ? fmt::format("{}M", text) : std::string(text));
  MUSTER_TRY(size);
  return kMebibyte * ((size->count + kMebibyte.count - 1) / kMebibyte.count);
}

Result<Instant> parse_moment(std::string_view text, Instant now, Leaning leaning) {
  const auto refusal = not_a("a time", text, "now+2hours, 16:00 or 2026-03-01T16:00");
  std::string word = format::lower_case(text);
  if (word == "now") return now;
  if (word.starts_with("now+") || word.starts_with("now-")) {
    const std::optional<Duration> offset = offset_in(std::string_view(word).substr(4));
    if (!offset) return refusal;
    return word[3] == '+' ? now + *offset : now - *offset;
  }
  std::tm when = local(now);
  when.tm_hour = when.tm_min = when.tm_sec = 0;
  if (word == "tomorrow") ++when.tm_mday;
  if (word == "today" || word == "tomorrow") return instant_of(when);
  for (const auto& [name, hour] : {std::pair("midnight", "0:00"),
                                   {"elevenses", "11:00"},
                                   {"noon", "12:00"},
                                   {"fika", "15:00"},
                                   {"teatime", "16:00"}}) {
    if (word == name) word = hour;
  }
  if (matches(word, {"%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%I:%M %p"}, when)) {
    if (leaning == Leaning::kFuture && instant_of(when) < now) ++when.tm_mday;
    return instant_of(when);
  }
  if (!matches(word,
               {"%m%d%y", "%Y-%m-%dt%H:%M:%S", "%Y-%m-%dt%H:%M", "%Y-%m-%dt%H", "%Y-%m-%d %H:%M:%S",
                "%Y-%m-%d %H:%M", "%Y-%m-%d-%H:%M:%S", "%Y-%m-%d-%H:%M", "%Y-%m-%d", "%m/%d/%y-%H:%M:%S",
                "%m/%d/%y-%H:%M", "%m/%d/%y", "%m/%d-%H:%M", "%m/%d", "%m.%d.%y", "%m%d"},
               when))
    return refusal;
  return std::max(instant_of(when), Instant{});
}

Result<std::vector<Gres>> parse_gres(std::string_view text) {
  std::vector<Gres> all;
  for (const std::string& item : list_in(text)) {
    if (same_word(item, "none")) continue;
    std::vector<std::string_view> parts = format::split(
        std::string_view(item).substr(item.starts_with("gres") && item.size() > 5 ? 5 : 0), ':');
    const Result<Quantity> count =
        parts.size() > 1 ? format::parse_quantity(parts.back()) : Result<Quantity>(not_a("", "", ""));
    if (count) parts.pop_back();
    if (parts.empty() || parts.size() > 2 || parts[0].empty())
      return not_a("a generic resource", item, "gpu:2 or gpu:h100:2");
    all.push_back({.name = std::string(parts[0]),
                   .type = parts.size() > 1 ? format::lower_case(parts[1]) : "",
                   .count = count.value_or(Quantity{Quantity::kOne})});
  }
  return all;
}

Result<Quantities> parse_licences(std::string_view text) {
  Quantities licences;
  for (const std::string& item : list_in(text)) {
    const std::size_t mark = item.find_first_of(":*");
    const Result<Quantity> count =
        format::parse_quantity(mark == std::string::npos ? "1" : item.substr(mark + 1));
    MUSTER_TRY(count);
    licences[item.substr(0, std::min(mark, item.find('@')))] = *count;
  }
  return licences;
}

Result<GpuCount> parse_gpu_count(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  const Result<std::int64_t> count = format::parse_integer(text.substr(colon + 1), 0, limits::kJobGpus.count);
  if (!count || text.contains(',')) return not_a("a number of GPUs of one model", text, "2 or h100:2");
  return GpuCount{.type = colon == std::string_view::npos ? "" : format::lower_case(text.substr(0, colon)),
                  .count = static_cast<int>(*count)};
}

Result<Dependencies> parse_dependencies(std::string_view text) {
  Dependencies parsed{.any_will_do = text.contains('?')};
  if (parsed.any_will_do && text.contains(','))
    return fail(ErrorCode::kInvalid, "it may use either , or ? but not both");
  if (text == "0") return parsed;
  for (const std::string_view item : format::split(text, parsed.any_will_do ? '?' : ','))
    MUSTER_TRY(add_dependencies(item, parsed.all));
  return parsed;
}

std::string dependencies_text(std::string_view native) {
  const char separator = native.contains('?') ? '?' : ',';
  std::string text;
  for (const std::string_view item : format::split(native, separator)) {
    const Dependency each = format::parse_dependency(item).value_or(Dependency{});
    if (!text.empty()) text += separator;
    text += kDependencyWords.at(std::to_underlying(each.on));
    if (each.on != Milestone::kNamesakes) text += ":" + to_text(each.job);
    if (each.delay > 0s) text += fmt::format("+{}", each.delay / 1min);
    text += "(unfulfilled)";
  }
  return text;
}

Result<std::vector<StepName>> parse_job_list(std::string_view text) {
  std::vector<StepName> all;
  while (!text.empty()) {
    std::size_t end = text.find_first_of(",[");
    if (end != std::string_view::npos && text[end] == '[') end = text.find(',', text.find(']'));
    if (end != 0) MUSTER_TRY(add_jobs(text.substr(0, end), all));
    if (std::ssize(all) > limits::kArrayElements)
      return fail(ErrorCode::kTooLarge, "that names more than a million jobs");
    text.remove_prefix(std::min(end, text.size() - 1) + 1);
  }
  return all;
}

std::string long_duration(Duration duration) {
  const std::int64_t seconds = std::max<std::int64_t>(duration / 1s, 0);
  const std::string clock =
      fmt::format("{:02}:{:02}:{:02}", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
  return duration < 24h ? clock : fmt::format("{}-{}", duration / 24h, clock);
}

std::string short_duration(Duration duration) {
  if (duration < 1s) return "0:00";
  std::string text = long_duration(duration);
  if (duration >= 10h) return text;
  if (duration >= 1h) return text.substr(1);
  return text.substr(duration >= 10min ? 3 : 4);
}

std::string timestamp(Instant at) {
  static const std::string kChosen = os::variable("SLURM_TIME_FORMAT");
  const std::tm when = local(at);
  std::array<char, 256> text{};
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
  std::ignore =
      std::strftime(text.data(), text.size() - 1, kChosen.contains('%') ? kChosen.c_str() : "%FT%T", &when);
#pragma GCC diagnostic pop
  return text.data();
}

std::string date_line(Instant at) {
  const std::tm when = local(at);
  std::array<char, 64> text{};
  std::ignore = std::strftime(text.data(), text.size(), "%a %b %d %T %Y\n", &when);
  return text.data();
}

std::string memory_text(Bytes size) {
  std::int64_t count = size.count / kMebibyte.count;
  if (count == 0) return "0";
  std::string_view units = "MGTP";
  for (; count % 1024 == 0 && units.size() > 1; count /= 1024) units.remove_prefix(1);
  return fmt::format("{}{}", count, units.front());
}

std::string tres_text(MilliCpus cpus, Bytes memory, std::int64_t nodes, MilliGpus gpus,
                      std::string_view gpu_type) {
  std::vector<std::string> parts;
  if (cpus > MilliCpus{0}) parts.push_back(fmt::format("cpu={}", format::whole_cpus(cpus)));
  if (memory > Bytes{0}) parts.push_back("mem=" + memory_text(memory));
  if (nodes > 0) parts.push_back(fmt::format("node={}", nodes));
  if (gpus > MilliGpus{0}) parts.push_back("gres/gpu=" + to_text(gpus));
  if (gpus > MilliGpus{0} && !gpu_type.empty())
    parts.push_back(fmt::format("gres/gpu:{}={}", gpu_type, to_text(gpus)));
  return joined(parts, ",");
}

}  // namespace muster::slurm
