#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace muster::format {

// Appends JSON to a string as it is given, without building a tree. The caller balances the brackets.
class JsonWriter {
 public:
  enum class Style : std::uint8_t {
    kPublic,  // For other programs: always valid UTF-8, and records have all their fields.
    kExact,   // For muster itself: any bytes survive, and empty fields are left out.
  };

  explicit JsonWriter(Style style) : style_(style) {}

  JsonWriter& begin_map() { return open('{'); }
  JsonWriter& end_map() { return close('}'); }
  JsonWriter& begin_list() { return open('['); }
  JsonWriter& end_list() { return close(']'); }
  JsonWriter& key(std::string_view name);
  JsonWriter& string(std::string_view text);

  // A number, `true`, `null` or a whole document, which must be valid as it is.
  JsonWriter& literal(std::string_view json);

  [[nodiscard]] Style style() const { return style_; }
  [[nodiscard]] std::string take() { return std::move(out_); }

 private:
  JsonWriter& open(char bracket);
  JsonWriter& close(char bracket);
  void separate();

  Style style_;
  std::string out_;
  bool needs_comma_ = false;
};

// The length of the well-formed UTF-8 character that `text` starts with, or 0. Requires: not empty.
[[nodiscard]] std::size_t utf8_length(std::string_view text);

// Compact JSON, laid out for reading.
[[nodiscard]] std::string indented(std::string_view json);

}  // namespace muster::format
