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

  explicit JsonWriter(Style style);

  JsonWriter& begin_map() { return open('{'); }
  JsonWriter& end_map() { return close('}'); }
  JsonWriter& begin_list() { return open('['); }
  JsonWriter& end_list() { return close(']'); }
  JsonWriter& key(std::string_view name);
  // Requires: nothing in it needs escaping.
  JsonWriter& plain_key(std::string_view name);
  JsonWriter& string(std::string_view text);

  // A number, `true`, `null` or a whole document, which must be valid as it is.
  JsonWriter& literal(std::string_view json);

  [[nodiscard]] Style style() const { return style_; }
  [[nodiscard]] std::string take();

 private:
  JsonWriter& open(char bracket);
  JsonWriter& close(char bracket);
  // Where so many bytes may be written, after any comma that is due.
  [[nodiscard]] char* begin_value(std::size_t bytes);
  [[nodiscard]] char* extend(std::size_t bytes);
  void append_escaped(std::string_view text);

  Style style_;
  std::string out_;  // Longer than what is used of it: appending to a string costs twice as much.
  std::size_t used_ = 0;
  bool needs_comma_ = false;
};

// The length of the well-formed UTF-8 character that `text` starts with, or 0. Requires: not empty.
[[nodiscard]] std::size_t utf8_length(std::string_view text);

// Compact JSON, laid out for reading.
[[nodiscard]] std::string indented(std::string_view json);

}  // namespace muster::format
