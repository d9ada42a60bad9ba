#include "format/units.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>
#include <utility>

#include "model/limits.h"
#include "model/text.h"

namespace muster::format {
namespace {

// By number, as Linux has them on x86, Arm, POWER and RISC-V.
constexpr std::array<std::string_view, 32> kSignals{
    "",     "HUP",  "INT",  "QUIT", "ILL",    "TRAP",   "ABRT",  "BUS",  "FPE",  "KILL", "USR1",
    "SEGV", "USR2", "PIPE", "ALRM", "TERM",   "STKFLT", "CHLD",  "CONT", "STOP", "TSTP", "TTIN",
    "TTOU", "URG",  "XCPU", "XFSZ", "VTALRM", "PROF",   "WINCH", "IO",   "PWR",  "SYS"};

std::unexpected<Error> not_a(std::string_view what, std::string_view text, std::string hint) {
  return fail(ErrorCode::kInvalid, fmt::format("{} is not {}", in_quotes(text), what), std::move(hint));
}

std::unexpected<Error> beyond(std::string_view text, const std::string& limit) {
  return fail(ErrorCode::kTooLarge, fmt::format("{} is beyond the limit of {}", in_quotes(text), limit));
}

// Takes a number without a sign off the front, and the blanks after it.
std::optional<double> take_number(std::string_view& text) {
  double number = 0;
  if (text.empty() || !std::string_view("0123456789.").contains(text.front())) return std::nullopt;
  const auto [end, code] = std::from_chars(text.begin(), text.end(), number);
  if (code != std::errc{}) return std::nullopt;
  text = trimmed({end, text.end()});
  return number;
}

std::optional<double> only_number(std::string_view text) {
  text = trimmed(text);
  const auto number = take_number(text);
  return text.empty() ? number : std::nullopt;
}

std::optional<Duration> time_unit(std::string_view word) {
  if (word == "ms") return 1ms;
  if (word.size() > 2 && word.ends_with('s')) word.remove_suffix(1);
  if (word == "s" || word == "sec" || word == "second") return 1s;
  if (word == "m" || word == "min" || word == "minute") return 1min;
  if (word == "h" || word == "hr" || word == "hour") return 1h;
  if (word == "d" || word == "day") return 24h;
  if (word == "w" || word == "week") return 24h * 7;
  return std::nullopt;
}

}  // namespace

Result<std::int64_t> parse_integer(std::string_view text, std::int64_t least, std::int64_t most) {
  std::string_view digits = trimmed(text);
  if (digits.ends_with(".0")) digits.remove_suffix(2);  // As JSON writers give a whole float.
  std::int64_t number = 0;
  const auto [end, code] = std::from_chars(digits.begin(), digits.end(), number);
  if (code == std::errc::invalid_argument || end != digits.end()) return not_a("a whole number", text, "");
  if (code != std::errc{} || number < least || number > most) {
    return fail(ErrorCode::kInvalid,
                fmt::format("{} is not between {} and {}", in_quotes(text), least, most));
  }
  return number;
}

Result<bool> parse_bool(std::string_view text) {
  const std::string word = lower_case(trimmed(text));
  if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
  if (word == "false" || word == "no" || word == "off" || word == "0") return false;
  return not_a("true or false", text, "");
}

Result<Bytes> parse_size(std::string_view text) {
  const std::string lower = lower_case(trimmed(text));
  std::string_view unit = lower;
  const auto number = take_number(unit);
  if (number && unit.empty() && *number != 0) {
    return fail(ErrorCode::kInvalid, in_quotes(text) + " has no unit",
                fmt::format("write {0}M or {0}G", lower));
  }
  const std::size_t power = unit.empty() ? 0 : std::string_view("bkmgtp").find(unit.front());
  const std::string_view rest = unit.substr(std::min<std::size_t>(unit.size(), 1));
  if (!number || power == std::string_view::npos ||
      !(rest.empty() || (power > 0 && (rest == "b" || rest == "i" || rest == "ib")))) {
    return not_a("a size", text, "write it like 512M, 1.5G or 2T");
  }
  const double bytes = std::ldexp(*number, static_cast<int>(10 * power));
  if (bytes > static_cast<double>(limits::kSize.count)) return beyond(text, to_text(limits::kSize));
  return Bytes{std::llround(bytes)};
}

Result<Duration> parse_duration(std::string_view text) {
  if (const auto bare = only_number(text)) {
    if (*bare == 0) return Duration{0};
    return fail(ErrorCode::kInvalid, in_quotes(text) + " has no unit",
                fmt::format("write {0}s, {0}m or {0}h", trimmed(text)));
  }
  const std::string lower = lower_case(trimmed(text));
  std::string_view rest = lower;
  double total = 0;
  do {
    const auto number = take_number(rest);
    const std::string_view word = rest.substr(0, rest.find_first_not_of("abcdefghijklmnopqrstuvwxyz"));
    const auto unit = time_unit(word);
    if (!number || !unit) return not_a("a duration", text, "write it like 90s, 1h30m or 2d");
    total += *number * static_cast<double>(unit->count());
    rest = trimmed(rest.substr(word.size()));
  } while (!rest.empty());
  if (total > static_cast<double>(limits::kDuration.count())) return beyond(text, to_text(limits::kDuration));
  return Duration{std::llround(total)};
}

Result<Instant> parse_instant(std::string_view text) {
  const auto seconds = only_number(text);
  if (!seconds || *seconds > 1e12) return not_a("a time", text, "give seconds since 1970");
  return Instant{Duration{std::llround(*seconds * 1000)}};
}

Result<Quantity> parse_quantity(std::string_view text) {
  constexpr double kMost = 1e9;
  if (const auto number = only_number(text)) {
    if (*number > kMost) return beyond(text, "a billion");
    return Quantity{.count = std::llround(*number * Quantity::kOne)};
  }
  const Result<Bytes> size = parse_size(text);
  if (size) return Quantity{.count = size->count, .is_size = true};
  return size.error().code == ErrorCode::kTooLarge ? std::unexpected(size.error())
                                                   : not_a("an amount", text, "write it like 2, 0.5 or 600G");
}

Result<MilliCpus> parse_cpus(std::string_view text) {
  const auto cpus = only_number(text);
  if (!cpus) return not_a("a number of CPUs", text, "write it like 4 or 0.5");
  const double thousandths = *cpus * static_cast<double>(kOneCpu.count);
  if (thousandths > static_cast<double>(limits::kNodeCpus.count))
    return beyond(text, to_text(limits::kNodeCpus));
  return MilliCpus{std::llround(thousandths)};
}

Result<MilliGpus> parse_gpus(std::string_view text) {
  const auto gpus = only_number(text);
  if (!gpus)
    return not_a("a number of GPUs", text, "write it like 8 or 0.25, and name the model in gpu_type");
  if (*gpus > static_cast<double>(limits::kJobGpus.count))
    return beyond(text, std::to_string(limits::kJobGpus.count));
  const MilliGpus amount{std::llround(*gpus * static_cast<double>(kOneGpu.count))};
  if (*gpus > 0 && amount == MilliGpus{0}) return not_a("a share of a GPU", text, "the least is 0.001");
  return amount;
}

Result<Gpus> parse_whole_gpus(std::string_view text) {
  const Result<MilliGpus> gpus = parse_gpus(text);
  MUSTER_TRY(gpus);
  if (is_fraction(*gpus)) return not_a("a whole number of GPUs", text, "only a job can have a share of one");
  return whole_gpus(*gpus);
}

Result<DeclaredGpus> parse_declared_gpus(std::string_view text) {
  if (trimmed(text) == "0") return DeclaredGpus{};
  const std::vector<std::string_view> parts = split(text, ':');
  if (parts.size() != 2) return not_a("a model and a count", text, "write it like h100:8");
  MUSTER_TRY(validate_name("GPU model", parts[0]));
  const auto count = parse_integer(parts[1], 0, GpuSet::kCapacity);
  MUSTER_TRY(count);
  return DeclaredGpus{.type = lower_case(parts[0]), .count = {*count}};
}

Result<Signal> parse_signal(std::string_view text) {
  std::string name(trimmed(text));
  for (char& c : name) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  if (name.starts_with("SIG")) name.erase(0, 3);
  for (std::size_t number = 1; number < kSignals.size(); ++number) {
    if (kSignals[number] == name) return static_cast<Signal>(number);
  }
  if (const auto number = parse_integer(text, 1, 64)) return static_cast<Signal>(*number);
  return not_a("a signal", text, "write it like TERM, INT or USR1");
}

std::string signal_name(Signal signal) {
  const std::size_t number = std::to_underlying(signal);
  return number > 0 && number < kSignals.size() ? std::string(kSignals[number]) : std::to_string(number);
}

Result<JobRef> parse_job_ref(std::string_view text) {
  const std::size_t underscore = text.find('_');
  const bool indexed = underscore != std::string_view::npos;
  const auto id = parse_integer(text.substr(0, underscore), 1, std::int64_t{1} << 53);
  const auto index = parse_integer(indexed ? text.substr(underscore + 1) : "0", 0, limits::kArrayIndex);
  if (!id && text.contains(':'))
    return not_a("a job of this cluster", text,
                 "a peer's can only be followed, changed and cancelled from here");
  if (!id || !index) return not_a("a job id", text, "write it like 12, or 12_3 for an element of an array");
  return JobRef{.id = static_cast<JobId>(*id), .index = indexed ? std::optional(*index) : std::nullopt};
}

std::string_view trimmed(std::string_view text) {
  const auto is_blank = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find(separator), text.size());
    if (const std::string_view part = trimmed(text.substr(0, end)); !part.empty()) parts.push_back(part);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

}  // namespace muster::format
