#include "slurm/columns.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "model/text.h"

namespace muster::slurm {
namespace {

constexpr std::size_t kWidest = 10'000;
constexpr std::size_t kUsualWidth = 20;

// Also U+0080 to U+009F, which terminals obey too. Returns the end of what it has written.
std::string::iterator copy_visibly(std::string_view text, std::string::iterator out) {
  for (unsigned char before = 0; const unsigned char byte : text) {
    const bool is_c1 = std::exchange(before, byte) == 0xC2 && byte >= 0x80 && byte < 0xA0;
    if (is_c1) out[-1] = '?';
    *out++ = is_c1 || byte < ' ' || byte == 0x7F ? '?' : static_cast<char>(byte);
  }
  return out;
}

// Takes [.]WIDTH off the front.
void take_width(std::string_view& text, Column& column) {
  column.to_the_right = text.starts_with('.');
  if (column.to_the_right || text.starts_with('-')) text.remove_prefix(1);
  text = {std::from_chars(text.begin(), text.end(), column.width).ptr, text.end()};
  column.width = std::min(column.width, kWidest);
}

Result<std::size_t> field_named(std::string_view name, std::span<const FieldName> fields, bool may_be_short) {
  auto found =
      std::ranges::find_if(fields, [&](const FieldName& field) { return same_word(field.name, name); });
  if (found == fields.end() && may_be_short)
    found = std::ranges::find_if(
        fields, [&](const FieldName& field) { return same_word(field.name.substr(0, name.size()), name); });
  if (found != fields.end()) return found - fields.begin();
  std::vector<std::string> names;
  for (const FieldName& field : fields) names.emplace_back(field.name);
  return fail(ErrorCode::kInvalid, "Invalid field requested: " + in_quotes(name), suggest(name, names));
}

std::vector<Column> all_with_letters(std::span<const FieldName> fields) {
  std::vector<Column> columns;
  for (std::size_t at = 0; at < fields.size(); ++at) {
    if (fields[at].letter != 0) columns.push_back({.field = at, .suffix = "|"});
  }
  // Small letters first.
  std::ranges::sort(columns, {}, [&](const Column& column) {
    const char letter = fields[column.field.value_or(0)].letter;
    return std::pair(letter < 'a', letter);
  });
  columns.back().suffix.clear();
  return columns;
}

Result<std::vector<Column>> parse_letters(std::string_view format, std::span<const FieldName> fields) {
  if (format == "%all") return all_with_letters(fields);
  std::vector<Column> columns(1);
  while (!format.empty()) {
    if (!format.starts_with('%') || format.starts_with("%%") || format.size() == 1) {
      columns.back().suffix += format.front();
      format.remove_prefix(format.starts_with("%%") ? 2 : 1);
      continue;
    }
    format.remove_prefix(format.starts_with("%#") ? 2 : 1);
    Column& column = columns.emplace_back();
    take_width(format, column);
    const auto found =
        format.empty() ? fields.end() : std::ranges::find(fields, format.front(), &FieldName::letter);
    if (found == fields.end())
      return fail(ErrorCode::kInvalid, "Invalid format specification: " + in_quotes(format.substr(0, 1)),
                  "-o %all shows every field");
    column.field = found - fields.begin();
    format.remove_prefix(1);
  }
  return columns;
}

Result<Column> parse_item(std::string_view item, FormatKind kind, std::span<const FieldName> fields) {
  const std::size_t mark = item.find(kind == FormatKind::kNames ? ':' : '%');
  const Result<std::size_t> field =
      field_named(item.substr(0, mark), fields, kind == FormatKind::kAccounting);
  MUSTER_TRY(field);
  std::string_view rest = mark == std::string_view::npos ? "" : item.substr(mark + 1);
  const int usual = fields[*field].width;
  const bool to_the_left = rest.empty() ? usual < 0 : rest.starts_with('-');
  Column column{.field = *field};
  take_width(rest, column);
  if (kind == FormatKind::kNames) {
    if (mark == std::string_view::npos) column.width = kUsualWidth;
    column.suffix = rest;
    return column;
  }
  return Column{.field = *field,
                .width = column.width == 0 ? std::abs(usual) : column.width,
                .to_the_right = !to_the_left,
                .suffix = " "};
}

}  // namespace

Result<std::vector<Column>> parse_columns(std::string_view format, FormatKind kind,
                                          std::span<const FieldName> fields) {
  if (kind == FormatKind::kLetters) return parse_letters(format, fields);
  std::vector<std::string> items = list_in(format);
  if (same_word(format, "all")) {
    items.clear();
    for (const FieldName& field : fields) items.emplace_back(field.name);
  }
  std::vector<Column> columns;
  for (const std::string& item : items) {
    Result<Column> column = parse_item(item, kind, fields);
    MUSTER_TRY(column);
    columns.push_back(std::move(*column));
  }
  return columns;
}

void append_visible(std::string& line, std::string_view text) {
  line += text;
  copy_visibly(text, line.end() - std::ssize(text));
}

LineStyle LineStyle::for_accounting(const Given& given) {
  LineStyle style{.marks_cuts = true, .ends_with_delimiter = !given.has("parsable2")};
  if (given.has("parsable") || given.has("parsable2"))
    style.delimiter = given.has("delimiter") ? given.text("delimiter") : "|";
  return style;
}

void LineStyle::append(std::string& line, const Column& column, std::string_view text, bool is_last) const {
  if (delimiter || column.width == 0) {
    append_visible(line, text);
    if (delimiter && (ends_with_delimiter || !is_last)) line += *delimiter;
    return;
  }
  const bool is_marked = marks_cuts && text.size() > column.width;
  std::size_t length = std::min(text.size(), column.width - (is_marked ? 1 : 0));
  // Not in the middle of a character.
  while (length > 0 && length < text.size() && (static_cast<unsigned char>(text[length]) & 0xc0U) == 0x80U)
    --length;
  const std::size_t padding = column.width - length - (is_marked ? 1 : 0);
  line.append(column.width, ' ');
  const auto start =
      line.end() - static_cast<std::ptrdiff_t>(column.width - (column.to_the_right ? padding : 0));
  const auto end = copy_visibly(text.substr(0, length), start);
  if (is_marked) *end = '+';
}

}  // namespace muster::slurm
