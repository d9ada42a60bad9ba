// How each type of single value is read, written and described.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <utility>

#include "format/codec.h"
#include "format/dependencies.h"
#include "format/ranges.h"
#include "format/units.h"
#include "model/config.h"
#include "model/limits.h"
#include "model/text.h"

namespace muster::format {
namespace {

template <class T>
struct Scalar {
  Result<T> (*parse)(std::string_view text);
  std::string (*print)(const T& value);
  std::string_view json_type = "string";
  std::string_view example;
};

template <class T>
std::string plain(const T& value) {
  return to_text(value);
}

// For integers, and for the enums that stand for them.
template <class T, class Integer = T>
Scalar<T> whole_number() {
  return {.parse = [](std::string_view text) -> Result<T> {
            constexpr auto kMost = std::min<std::uint64_t>(std::numeric_limits<Integer>::max(),
                                                           std::numeric_limits<std::int64_t>::max());
            const auto number = parse_integer(text, std::numeric_limits<Integer>::min(), kMost);
            MUSTER_TRY(number);
            return static_cast<T>(*number);
          },
          .print = [](const T& value) { return std::to_string(static_cast<Integer>(value)); },
          .json_type = "integer"};
}

Result<Umask> parse_umask(std::string_view text) {
  unsigned mask = 0;
  const auto [end, code] = std::from_chars(text.begin(), text.end(), mask, 8);
  if (code == std::errc{} && end == text.end() && mask <= 0777) return static_cast<Umask>(mask);
  return fail(ErrorCode::kInvalid, in_quotes(text) + " is not a umask", "write it in octal, like 022");
}

constexpr std::array kUlimits{std::pair("stack", &Ulimits::stack), std::pair("core", &Ulimits::core)};

Result<Ulimits> parse_ulimits(std::string_view text) {
  Ulimits limits;
  for (const std::string_view item : split(text, ',')) {
    const std::size_t equals = item.find('=');
    const auto* const known = std::ranges::find(
        kUlimits, item.substr(0, equals), [](const auto& each) { return std::string_view(each.first); });
    if (known == kUlimits.end() || equals == std::string_view::npos)
      return fail(ErrorCode::kInvalid, in_quotes(item) + " is not a limit",
                  "write them like stack=unlimited,core=0");
    const std::string_view amount = item.substr(equals + 1);
    const Result<Bytes> size = amount == "unlimited" ? Ulimits::kUnlimited : parse_size(amount);
    MUSTER_TRY(size);
    limits.*known->second = *size;
  }
  return limits;
}

std::string ulimits_text(const Ulimits& limits) {
  std::vector<std::string> items;
  for (const auto& [name, member] : kUlimits) {
    if (const std::optional<Bytes> size = limits.*member)
      items.push_back(fmt::format("{}={}", name, size == Ulimits::kUnlimited ? "unlimited" : to_text(*size)));
  }
  return joined(items, ",");
}

std::string instant_text(const Instant& at) {
  const std::int64_t ms = at.time_since_epoch().count();
  return ms % 1000 == 0 ? std::to_string(ms / 1000) : fmt::format("{}.{:03}", ms / 1000, ms % 1000);
}

// clang-format off
Scalar<int> scalar(Tag<int>) { return whole_number<int>(); }
Scalar<std::int64_t> scalar(Tag<std::int64_t>) { return whole_number<std::int64_t>(); }
Scalar<JobId> scalar(Tag<JobId>) { return whole_number<JobId, std::uint64_t>(); }
Scalar<Uid> scalar(Tag<Uid>) { return whole_number<Uid, std::uint32_t>(); }
Scalar<Gid> scalar(Tag<Gid>) { return whole_number<Gid, std::uint32_t>(); }
Scalar<Instant> scalar(Tag<Instant>) { return {parse_instant, instant_text, "number"}; }
Scalar<MilliCpus> scalar(Tag<MilliCpus>) { return {parse_cpus, plain, "number"}; }
Scalar<Bytes> scalar(Tag<Bytes>) { return {parse_size, plain, "string", "512G"}; }
Scalar<Duration> scalar(Tag<Duration>) { return {parse_duration, plain, "string", "1h30m"}; }
Scalar<JobRef> scalar(Tag<JobRef>) { return {parse_job_ref, plain, "string", "12_3"}; }
Scalar<ArraySpec> scalar(Tag<ArraySpec>) { return {parse_array, array_text, "string", "0-99%10"}; }
Scalar<Dependency> scalar(Tag<Dependency>) { return {parse_dependency, dependency_text, "string", "ended:12"}; }
// clang-format on

Scalar<bool> scalar(Tag<bool>) {
  return {parse_bool, [](const bool& value) { return std::string(value ? "true" : "false"); }, "boolean"};
}
// Only for statistics, and so to a millionth.
Scalar<double> scalar(Tag<double>) {
  return {[](std::string_view text) -> Result<double> {
            double number = 0;
            const auto [end, code] = std::from_chars(text.begin(), text.end(), number);
            if (code == std::errc{} && end == text.end() && std::isfinite(number)) return number;
            return fail(ErrorCode::kInvalid, in_quotes(text) + " is not a number");
          },
          [](const double& number) { return fmt::format("{}", std::round(number * 1e6) / 1e6); }, "number"};
}
Scalar<Gpus> scalar(Tag<Gpus>) {
  return {parse_whole_gpus, [](const Gpus& gpus) { return std::to_string(gpus.count); }, "number"};
}
Scalar<MilliGpus> scalar(Tag<MilliGpus>) { return {parse_gpus, plain, "number"}; }
Scalar<GpuShare> scalar(Tag<GpuShare>) {
  return {[](std::string_view text) -> Result<GpuShare> {
            const Result<std::int64_t> billionths = parse_integer(text, 1, kWholeGpu.count);
            MUSTER_TRY(billionths);
            return GpuShare{*billionths};
          },
          [](const GpuShare& share) { return std::to_string(share.count); }, "integer"};
}
Scalar<Signal> scalar(Tag<Signal>) {
  return {parse_signal, [](const Signal& signal) { return signal_name(signal); }, "string", "TERM"};
}
Scalar<Umask> scalar(Tag<Umask>) {
  return {parse_umask, [](const Umask& mask) { return fmt::format("{:03o}", std::to_underlying(mask)); },
          "string", "022"};
}
Scalar<Ulimits> scalar(Tag<Ulimits>) {
  return {parse_ulimits, ulimits_text, "string", "stack=unlimited,core=0"};
}
Scalar<DeclaredGpus> scalar(Tag<DeclaredGpus>) {
  return {parse_declared_gpus, [](const DeclaredGpus& gpus) {
            return gpus.type.empty() ? "0" : fmt::format("{}:{}", gpus.type, gpus.count.count);
          }};
}
Scalar<PortRange> scalar(Tag<PortRange>) {
  return {parse_port_range,
          [](const PortRange& range) { return fmt::format("{}-{}", range.first, range.last); }};
}

Result<NodeCount> parse_node_count(std::string_view text) {
  const bool is_percentage = text.ends_with('%');
  const auto count = parse_integer(trimmed(text.substr(0, text.size() - (is_percentage ? 1 : 0))), 0,
                                   is_percentage ? 100 : limits::kNodes);
  if (count) return NodeCount{.count = static_cast<int>(*count), .is_percentage = is_percentage};
  return fail(ErrorCode::kInvalid, in_quotes(text) + " is not a number of nodes", "write it like 4 or 20%");
}

Scalar<NodeCount> scalar(Tag<NodeCount>) {
  return {parse_node_count, [](const NodeCount& nodes) {
            return fmt::format("{}{}", nodes.count, nodes.is_percentage ? "%" : "");
          }};
}

using Words = Codec<std::vector<std::string>>;

}  // namespace

template <class T>
void Codec<T>::read(Reader& reader, const Value& value, T& into) {
  if (!reader.expect(value, Value::Kind::kScalar)) return;
  if (Result<T> parsed = scalar(Tag<T>{}).parse(value.text)) {
    into = std::move(*parsed);
  } else {
    reader.problem(value, parsed.error());
  }
}

template <class T>
void Codec<T>::write(JsonWriter& json, const T& from) {
  const Scalar<T> form = scalar(Tag<T>{});
  if (form.json_type == "string") {
    json.string(form.print(from));
  } else {
    json.literal(form.print(from));
  }
}

template <class T>
void Codec<T>::schema(SchemaWriter& out) {
  const Scalar<T> form = scalar(Tag<T>{});
  out.json.begin_map().key("type").string(form.json_type);
  if (!form.example.empty()) out.json.key("examples").begin_list().string(form.example).end_list();
  out.json.end_map();
}

template struct Codec<bool>;
template struct Codec<int>;
template struct Codec<std::int64_t>;
template struct Codec<double>;
template struct Codec<JobId>;
template struct Codec<JobRef>;
template struct Codec<Uid>;
template struct Codec<Gid>;
template struct Codec<Instant>;
template struct Codec<Duration>;
template struct Codec<Gpus>;
template struct Codec<MilliGpus>;
template struct Codec<GpuShare>;
template struct Codec<MilliCpus>;
template struct Codec<Bytes>;
template struct Codec<Signal>;
template struct Codec<Umask>;
template struct Codec<Ulimits>;
template struct Codec<ArraySpec>;
template struct Codec<DeclaredGpus>;
template struct Codec<PortRange>;
template struct Codec<NodeCount>;
template struct Codec<Dependency>;

void Codec<std::string>::read(Reader& reader, const Value& value, std::string& into) {
  if (reader.expect(value, Value::Kind::kScalar)) into = value.text;
}
void Codec<std::string>::write(JsonWriter& json, const std::string& from) { json.string(from); }
void Codec<std::string>::schema(SchemaWriter& out) { out.json.literal(R"({"type":"string"})"); }

void Codec<Command>::read(Reader& reader, const Value& value, Command& into) {
  if (value.kind == Value::Kind::kScalar) {
    into.words = {"bash", "-c", value.text};
  } else {
    Words::read(reader, value, into.words);
  }
}
void Codec<Command>::write(JsonWriter& json, const Command& from) { Words::write(json, from.words); }
void Codec<Command>::schema(SchemaWriter& out) {
  out.json.literal(R"({"type":["array","string"],"items":{"type":"string"}})");
}

void Codec<GpuSet>::read(Reader& reader, const Value& value, GpuSet& into) {
  if (!reader.expect(value, Value::Kind::kList)) return;
  for (const Value& item : value.items) {
    if (const auto index = parse_integer(item.text, 0, GpuSet::kCapacity - 1)) {
      into.insert(static_cast<int>(*index));
    } else {
      reader.problem(item, index.error());
    }
  }
}
void Codec<GpuSet>::write(JsonWriter& json, const GpuSet& from) {
  Codec<std::vector<int>>::write(json, from.indices());
}
void Codec<GpuSet>::schema(SchemaWriter& out) { Codec<std::vector<int>>::schema(out); }

void Codec<Quantity>::read(Reader& reader, const Value& value, Quantity& into) {
  if (!reader.expect(value, Value::Kind::kScalar)) return;
  if (const Result<Quantity> parsed = parse_quantity(value.text)) {
    into = *parsed;
  } else {
    reader.problem(value, parsed.error());
  }
}

void Codec<Quantity>::write(JsonWriter& json, const Quantity& from) {
  from.is_size ? json.string(to_text(from)) : json.literal(to_text(from));
}

void Codec<Quantity>::schema(SchemaWriter& out) {
  out.json.literal(R"({"type":["number","string"],"examples":[2,"600G"]})");
}

void Codec<HostList>::read(Reader& reader, const Value& value, HostList& into) {
  if (value.kind == Value::Kind::kScalar && value.text.empty() && !reader.strict()) return;
  std::vector<std::string> patterns{value.text};
  if (value.kind != Value::Kind::kScalar) Words::read(reader, value, patterns);
  if (auto names = parse_host_list(joined(patterns, ","))) {
    into.names = std::move(*names);
  } else {
    reader.problem(value, names.error());
  }
}
void Codec<HostList>::write(JsonWriter& json, const HostList& from) {
  json.string(host_list_text(from.names));
}
void Codec<HostList>::schema(SchemaWriter& out) { Codec<Command>::schema(out); }

}  // namespace muster::format
