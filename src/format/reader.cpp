#include "format/reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "model/text.h"

namespace muster::format {

void Reader::problem(const Value& at, const Error& error) {
  constexpr std::size_t kMostShown = 20;
  if (++count_ > kMostShown) return;
  std::string place;
  if (!source_.empty()) place = at.line > 0 ? fmt::format("{}:{}: ", source_, at.line) : source_ + ": ";
  if (!field_.empty()) place += (from_ == From::kFlags ? flag_name(field_) : std::string(field_)) + ": ";
  first_problems_.push_back({.code = error.code, .message = place + error.message, .hint = error.hint});
}

bool Reader::expect(const Value& value, Value::Kind kind) {
  if (value.kind == kind) return true;
  constexpr std::array<std::string_view, 4> kKinds{"nothing", "a single value", "a list", "keys with values"};
  const std::string found = value.kind == Value::Kind::kScalar
                                ? in_quotes(value.text)
                                : std::string(kKinds[std::to_underlying(value.kind)]);
  problem(value,
          {.message = fmt::format("expected {}, but found {}", kKinds[std::to_underlying(kind)], found),
           .hint = kind == Value::Kind::kScalar ? "if it is meant as text, put it in quotes" : ""});
  return false;
}

bool Reader::expect_distinct_keys(const Value& map) {
  if (!strict()) return true;
  constexpr std::size_t kFew = 32;
  std::set<std::string_view> seen;
  const auto repeat = std::ranges::find_if(map.items, [&](const Value& member) {
    return map.items.size() <= kFew ? map.find(member.key) != &member : !seen.insert(member.key).second;
  });
  if (repeat == map.items.end()) return true;
  problem(*repeat,
          {.message = fmt::format("the key {} is given twice", in_quotes(repeat->key)), .hint = "keep one"});
  return false;
}

Result<> Reader::result() const {
  if (count_ == 0) return {};
  if (count_ == 1) return std::unexpected(first_problems_.front());
  std::string message = fmt::format("{} problems:", count_);
  for (const Error& error : first_problems_) message += "\n  " + to_text(error);
  if (count_ > first_problems_.size()) message += "\n  ...";
  return fail(first_problems_.front().code, message);
}

std::string flag_name(std::string_view field) {
  std::string flag = fmt::format("--{}", field);
  std::ranges::replace(flag, '_', '-');
  return flag;
}

}  // namespace muster::format
