#include "format/sheet.h"

#include <iconv.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "format/units.h"
#include "format/value.h"
#include "model/text.h"

namespace muster::format {
namespace {

constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
constexpr std::string_view kNarrowSpace = "\xE2\x80\xAF";

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
}

std::string from_utf16(std::string_view bytes) {
  std::string in(bytes);
  std::string out(bytes.size() * 2, '\0');
  char* from = in.data();
  char* to = out.data();
  std::size_t from_left = in.size();
  std::size_t to_left = out.size();
  iconv_t converter = ::iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return in;
  ::iconv(converter, &from, &from_left, &to, &to_left);
  ::iconv_close(converter);
  out.resize(out.size() - to_left);
  return out;
}

std::string take_quoted(std::string_view& text, int& line) {
  std::string cell;
  do {
    const std::size_t close = std::min(text.find('"', 1), text.size());
    cell += text.substr(1, close - 1);
    text.remove_prefix(std::min(close + 1, text.size()));
    if (text.starts_with('"')) cell += '"';
  } while (text.starts_with('"'));
  line += static_cast<int>(std::ranges::count(cell, '\n'));
  return cell;
}

// Takes one row off the front. sacct, whose separator is the bar, never quotes: a quote there is part of a
// name.
SheetRow take_row(std::string_view& text, char separator, int& line) {
  SheetRow row{.line = ++line};
  const std::string ends{separator, '\n'};
  for (bool more = true; more;) {
    text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
    std::string cell = text.starts_with('"') && separator != '|' ? take_quoted(text, line) : "";
    const std::size_t end = std::min(text.find_first_of(ends), text.size());
    cell += text.substr(0, end);
    more = end < text.size() && text[end] == separator;
    text.remove_prefix(std::min(end + 1, text.size()));
    replace_all(cell, kNoBreakSpace, " ");
    row.cells.emplace_back(trimmed(cell));
  }
  return row;
}

std::vector<std::string> as_titles(std::vector<std::string> cells) {
  for (std::string& cell : cells) {
    cell = lower_case(cell);
    std::ranges::replace_if(cell, [](char letter) { return letter == ' ' || letter == '-'; }, '_');
  }
  return cells;
}

std::string without_spaces(std::string_view number) {
  std::string text(number);
  replace_all(text, kNarrowSpace, "");
  std::erase_if(text, [](char letter) { return letter == ' ' || letter == '\''; });
  return text;
}

}  // namespace

std::string saved_text(std::string_view bytes) {
  const bool is_utf16 = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
  std::string text = plain_text(is_utf16 ? from_utf16(bytes) : bytes);
  std::ranges::replace(text, '\r', '\n');
  return text;
}

std::optional<Sheet> read_sheet(std::string_view text,
                                const std::function<bool(const std::vector<std::string>&)>& recognises) {
  constexpr int kMostLinesBeforeTitles = 100;
  for (int line = 0; line < kMostLinesBeforeTitles && !text.empty();) {
    const std::string_view first = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(first.size() + 1, text.size()));
    ++line;
    for (const char separator : {',', ';', '\t', '|'}) {
      std::string_view candidate = first.substr(0, std::size_t{64} << 10);
      int ignored = 0;
      Sheet sheet{.separator = separator, .titles = as_titles(take_row(candidate, separator, ignored).cells)};
      if (!recognises(sheet.titles)) continue;
      while (!text.empty()) {
        SheetRow row = take_row(text, separator, line);
        if (!std::ranges::all_of(row.cells, &std::string::empty)) sheet.rows.push_back(std::move(row));
      }
      return sheet;
    }
  }
  return std::nullopt;
}

char decimal_mark_of(std::string_view number) {
  const std::string text = without_spaces(number);
  const std::size_t first = text.find_first_of(".,");
  const std::size_t last = text.find_last_of(".,");
  if (first == std::string::npos || text.find_first_not_of("0123456789.,eE+-") != std::string::npos) return 0;
  if (first != last) {
    const char other = text[last] == '.' ? ',' : '.';
    return text[first] == text[last] ? other : text[last];
  }
  const bool could_be_thousands = first >= 1 && first <= 3 && text[0] != '0' && text.size() - first == 4 &&
                                  !text.contains('e') && !text.contains('E');
  return could_be_thousands ? '\0' : text[first];
}

Result<double> parse_number(std::string_view text, char decimal_mark) {
  std::string plain = without_spaces(text);
  const char shown = decimal_mark_of(plain);
  const char mark = shown != 0 ? shown : decimal_mark;
  const bool is_number = plain.find_first_not_of("0123456789.,eE+-") == std::string::npos;
  if (is_number && mark == 0 && plain.find_first_of(".,") != std::string::npos) {
    return fail(ErrorCode::kConflict, in_quotes(text) + " could be a fraction, or have its thousands set off",
                "save the numbers without a mark for thousands");
  }
  std::erase(plain, mark == ',' ? '.' : ',');
  std::ranges::replace(plain, ',', '.');
  double number = 0;
  const auto [end, code] = std::from_chars(plain.data(), plain.data() + plain.size(), number);
  if (!is_number || code != std::errc{} || end != plain.data() + plain.size() || std::abs(number) > 1e18) {
    return fail(ErrorCode::kInvalid, in_quotes(text) + " is not a number");
  }
  return number;
}

}  // namespace muster::format
