// The only file that includes Boost.JSON.
#include <fmt/core.h>

#include <boost/json/basic_parser_impl.hpp>
#include <limits>
#include <utility>

#include "format/value.h"
#include "model/limits.h"

namespace muster::format {
namespace {

using Code = boost::json::error_code;
using Piece = boost::json::string_view;

class Builder {
 public:
  // NOLINTBEGIN(readability-identifier-naming): the parser looks for these names.
  static constexpr std::size_t max_object_size = std::numeric_limits<std::size_t>::max();
  static constexpr std::size_t max_array_size = max_object_size;
  static constexpr std::size_t max_key_size = max_object_size;
  static constexpr std::size_t max_string_size = max_object_size;
  // NOLINTEND(readability-identifier-naming)

  Builder(std::size_t most_values, std::string_view unwanted)
      : most_values_(most_values), unwanted_(unwanted), read_(std::move(spare_room())) {
    open_.reserve(8);
  }
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder() {
    constexpr std::size_t kWorthKeeping = 256;
    read_.clear();
    if (read_.capacity() <= kWorthKeeping) spare_room() = std::move(read_);
  }

  bool on_object_begin(Code& code) { return open(Value::Kind::kMap, code); }
  bool on_array_begin(Code& code) { return open(Value::Kind::kList, code); }
  bool on_object_end(std::size_t, Code&) { return close(); }
  bool on_array_end(std::size_t, Code&) { return close(); }
  bool on_key_part(Piece part, std::size_t, Code&) { return append(key_, part); }
  bool on_key(Piece part, std::size_t, Code&) { return append(key_, part); }
  bool on_string_part(Piece part, std::size_t, Code&) { return append(text_, part); }
  bool on_number_part(Piece part, Code&) { return append(text_, part); }
  bool on_string(Piece part, std::size_t, Code& code) { return scalar(part, code); }
  bool on_int64(std::int64_t, Piece part, Code& code) { return scalar(part, code); }
  bool on_uint64(std::uint64_t, Piece part, Code& code) { return scalar(part, code); }
  bool on_double(double, Piece part, Code& code) { return scalar(part, code); }
  bool on_bool(bool value, Code& code) { return scalar(value ? "true" : "false", code); }
  bool on_null(Code& code) { return add(Value::Kind::kNull, code); }
  static bool on_document_begin(Code&) { return true; }
  static bool on_document_end(Code&) { return true; }
  static bool on_comment_part(Piece, Code&) { return true; }
  static bool on_comment(Piece, Code&) { return true; }

  [[nodiscard]] Value take() { return std::move(read_.front()); }

 private:
  // It is too large for malloc's quick path, and most documents are small.
  static std::vector<Value>& spare_room() {
    thread_local std::vector<Value> room;
    return room;
  }

  bool append(std::string& to, Piece part) const {
    if (skipped_levels_ == 0) to.append(part.data(), part.size());
    return true;
  }
  bool add(Value::Kind kind, Code& code) {
    if (skipped_levels_ > 0) return true;
    if (++values_ > most_values_) {
      code = boost::json::error::array_too_large;
      return false;
    }
    Value& value = read_.emplace_back();
    value.kind = kind;
    value.key = key_;
    key_.clear();
    return true;
  }
  bool scalar(Piece last, Code& code) {
    if (skipped_levels_ > 0) return true;
    if (!add(Value::Kind::kScalar, code)) return false;
    if (!text_.empty()) read_.back().text = std::exchange(text_, {});
    return append(read_.back().text, last);
  }
  bool open(Value::Kind kind, Code& code) {
    const bool is_skipped = skipped_levels_ > 0 || (!unwanted_.empty() && key_ == unwanted_);
    if (!add(kind, code)) return false;
    is_skipped ? static_cast<void>(++skipped_levels_) : open_.push_back(read_.size());
    return true;
  }
  bool close() {
    if (skipped_levels_ > 0) {
      --skipped_levels_;
      return true;
    }
    const auto first = read_.begin() + static_cast<std::ptrdiff_t>(open_.back());
    std::prev(first)->items.assign(std::move_iterator(first), std::move_iterator(read_.end()));
    read_.erase(first, read_.end());
    open_.pop_back();
    return true;
  }

  std::size_t most_values_;
  std::string_view unwanted_;
  int skipped_levels_ = 0;
  // Items wait here until their list or map is closed, which then takes room for them once.
  std::vector<Value> read_;
  std::vector<std::size_t> open_;  // Where the items of each begin.
  std::string key_;
  std::string text_;
  std::size_t values_ = 0;
};

Result<Value> parse(std::string_view text, std::size_t most_values, std::size_t most_levels,
                    std::string_view unwanted) {
  boost::json::parse_options options;
  options.max_depth = most_levels;
  options.allow_invalid_utf8 = true;  // Arguments, variables and output are bytes.
  boost::json::basic_parser<Builder> parser(options, most_values, unwanted);
  Code code;
  const std::size_t used = parser.write_some(false, text.data(), text.size(), code);
  if (code == boost::json::error::too_deep || code == boost::json::error::array_too_large) {
    return fail(ErrorCode::kTooLarge, fmt::format("the JSON is beyond the limits of {} levels and {} values",
                                                  most_levels, most_values));
  }
  if (code || used < text.size()) {
    return fail(ErrorCode::kInvalid, fmt::format("not valid JSON at byte {}: {}", used,
                                                 code ? code.message() : "text after the end"));
  }
  return parser.handler().take();
}

}  // namespace

Result<Value> parse_json(std::string_view text, std::size_t most_values) {
  return parse(text, most_values, limits::kNesting, {});
}

Result<Value> parse_json_without(std::string_view text, std::string_view unwanted) {
  constexpr std::size_t kMostLevels = 256;
  return parse(text, kAnyNumberOfValues, kMostLevels, unwanted);
}

}  // namespace muster::format
