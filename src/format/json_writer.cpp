#include "format/json_writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace muster::format {
namespace {

std::string escaped(unsigned char byte) {
  constexpr std::string_view kHex = "0123456789abcdef";
  switch (byte) {
    case '"': return "\\\"";
    case '\\': return "\\\\";
    case '\n': return "\\n";
    case '\t': return "\\t";
    default: return {'\\', 'u', '0', '0', kHex[byte / 16], kHex[byte % 16]};
  }
}

// How much of it may be written as it is.
std::size_t plain_length(std::string_view text, JsonWriter::Style style) {
  const bool any_bytes = style == JsonWriter::Style::kExact;
  const auto is_plain = [any_bytes](unsigned char c) {
    return c >= ' ' && c != '"' && c != '\\' && (c < 0x7f || any_bytes);
  };
  return std::ranges::find_if_not(text, is_plain) - text.begin();
}

// Returns where it ends.
char* put_in_quotes(char* place, std::string_view text) {
  *place = '"';
  place = std::ranges::copy(text, place + 1).out;
  *place = '"';
  return place + 1;
}

std::size_t end_of_string(std::string_view json, std::size_t quote) {
  std::size_t at = quote + 1;
  while (at < json.size() && json[at] != '"') at += json[at] == '\\' ? 2 : 1;
  return at;
}

}  // namespace

JsonWriter::JsonWriter(Style style) : style_(style) {}

std::string JsonWriter::take() {
  out_.resize(std::exchange(used_, 0));
  return std::exchange(out_, {});
}

JsonWriter& JsonWriter::key(std::string_view name) {
  string(name);
  *extend(1) = ':';
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::plain_key(std::string_view name) {
  *put_in_quotes(begin_value(name.size() + 3), name) = ':';
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::string(std::string_view text) {
  if (plain_length(text, style_) == text.size()) {
    put_in_quotes(begin_value(text.size() + 2), text);
  } else {
    *begin_value(1) = '"';
    append_escaped(text);
    *extend(1) = '"';
  }
  return *this;
}

void JsonWriter::append_escaped(std::string_view text) {
  const auto append = [this](std::string_view part) { std::ranges::copy(part, extend(part.size())); };
  while (true) {
    const std::size_t plain = plain_length(text, style_);
    append(text.substr(0, plain));
    text.remove_prefix(plain);
    if (text.empty()) break;
    const std::size_t length = utf8_length(text);
    if (length == 1) {
      append(escaped(text.front()));
    } else if (length == 2 && text[0] == '\xC2' && static_cast<unsigned char>(text[1]) < 0xA0) {
      append(escaped(text[1]));  // Terminals obey U+0080 to U+009F too.
    } else {
      append(length == 0 ? "\uFFFD" : text.substr(0, length));
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
}

JsonWriter& JsonWriter::literal(std::string_view json) {
  std::ranges::copy(json, begin_value(json.size()));
  return *this;
}

JsonWriter& JsonWriter::open(char bracket) {
  *begin_value(1) = bracket;
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::close(char bracket) {
  *extend(1) = bracket;
  needs_comma_ = true;
  return *this;
}

char* JsonWriter::begin_value(std::size_t bytes) {
  if (!std::exchange(needs_comma_, true)) return extend(bytes);
  char* place = extend(bytes + 1);
  *place = ',';
  return place + 1;
}

char* JsonWriter::extend(std::size_t bytes) {
  constexpr std::size_t kLeast = 240;
  if (used_ + bytes > out_.size()) out_.resize(std::max({used_ + bytes, 2 * used_, kLeast}));
  return out_.data() + std::exchange(used_, used_ + bytes);
}

std::size_t utf8_length(std::string_view text) {
  const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(text[at]); };
  const unsigned lead = byte(0);
  if (lead < 0x80) return 1;
  const std::size_t length = 2 + (lead >= 0xE0 ? 1 : 0) + (lead >= 0xF0 ? 1 : 0);
  if (lead < 0xC2 || lead > 0xF4 || text.size() < length) return 0;
  for (std::size_t at = 1; at < length; ++at) {
    if ((byte(at) & 0xC0) != 0x80) return 0;
  }
  const bool overlong = (lead == 0xE0 && byte(1) < 0xA0) || (lead == 0xF0 && byte(1) < 0x90);
  const bool no_character = (lead == 0xED && byte(1) >= 0xA0) || (lead == 0xF4 && byte(1) >= 0x90);
  return overlong || no_character ? 0 : length;
}

std::string indented(std::string_view json) {
  std::string out;
  std::size_t depth = 0;
  const auto new_line = [&] { out.append(1, '\n').append(2 * depth, ' '); };
  for (std::size_t at = 0; at < json.size(); ++at) {
    const char c = json[at];
    const bool opens = c == '{' || c == '[';
    // Strings, and maps and lists of nothing but numbers, stay on one line.
    std::size_t end = at;
    if (c == '"') end = end_of_string(json, at);
    if (const std::size_t stop = opens ? json.find_first_of("\"{}[]", at + 1) : json.size();
        stop < json.size() && (json[stop] == '}' || json[stop] == ']')) {
      end = stop;
    }
    if (end > at) {
      out += json.substr(at, end - at + 1);
      at = end;
    } else if (c == '}' || c == ']') {
      depth -= std::min<std::size_t>(depth, 1);
      new_line();
      out += c;
    } else {
      out += c;
      depth += opens ? 1 : 0;
      if (opens || c == ',') new_line();
      if (c == ':') out += ' ';
    }
  }
  return out;
}

}  // namespace muster::format
