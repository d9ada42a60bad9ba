#include "kube/json.h"

#include <algorithm>
#include <array>
#include <ctime>

#include "format/dates.h"
#include "format/json_writer.h"
#include "format/units.h"

namespace muster::kube {

const format::Value& Json::nothing() {
  static const format::Value kNothing;
  return kNothing;
}

std::optional<std::int64_t> Json::number() const {
  if (text().empty()) return std::nullopt;
  const Result<std::int64_t> number = format::parse_integer(text(), INT64_MIN, INT64_MAX);
  return number ? std::optional(*number) : std::nullopt;
}

std::optional<Instant> Json::time() const {
  if (text().empty()) return std::nullopt;
  const Result<format::Date> date = format::parse_date(text());
  return date ? std::optional(date->at) : std::nullopt;
}

std::vector<std::string> Json::texts() const {
  std::vector<std::string> all(items().size());
  std::ranges::transform(items(), all.begin(), &format::Value::text);
  return all;
}

Labels Json::labels() const {
  Labels all;
  for (const format::Value& member : items()) all.emplace_hint(all.end(), member.key, member.text);
  return all;
}

Json Json::where(std::string_view field, std::string_view is) const {
  const auto found = std::ranges::find_if(items(), [&](Json item) { return item[field].text() == is; });
  return found == items().end() ? nothing() : *found;
}

const std::string& value_in(const Labels& labels, const std::string& key) {
  static const std::string kNone;
  const auto found = labels.find(key);
  return found == labels.end() ? kNone : found->second;
}

std::string quoted(std::string_view text) {
  return format::JsonWriter(format::JsonWriter::Style::kPublic).string(text).take();
}

std::string timestamp(Instant at) {
  const std::time_t seconds = at.time_since_epoch() / 1s;
  std::tm parts{};
  if (::gmtime_r(&seconds, &parts) == nullptr) return {};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", &parts)};
}

}  // namespace muster::kube
