#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "slurm/options.h"

// The format strings of squeue and sinfo, and the field lists of sacct and its kin.
namespace muster::slurm {

struct FieldName {
  std::string_view name;
  char letter = 0;
  std::string_view title;  // If empty, its name.
  int width = 10;          // In a list of sacct's kind. Negative for the left.
};

template <class Row>
struct Field {
  FieldName named;
  std::string (*text)(const Row&) = nullptr;
};

struct Column {
  std::optional<std::size_t> field;  // Without one, it is only its suffix.
  std::size_t width = 0;             // Zero for as wide as its text.
  bool to_the_right = false;
  std::string suffix;
};

enum class FormatKind : std::uint8_t {
  kLetters,     // %.8j %T
  kNames,       // Name:.8,State
  kAccounting,  // JobName%20,State
};

[[nodiscard]] Result<std::vector<Column>> parse_columns(std::string_view format, FormatKind kind,
                                                        std::span<const FieldName> fields);

// Control characters become ?, since other users wrote some of the text, and a line feed would forge a row.
void append_visible(std::string& line, std::string_view text);

// How the cells of a line are put together.
struct LineStyle {
  bool marks_cuts = false;               // With a +.
  std::optional<std::string> delimiter;  // Instead of any padding.
  bool ends_with_delimiter = false;

  // By sacct's --parsable, --parsable2 and --delimiter.
  [[nodiscard]] static LineStyle for_accounting(const Given& given);
  void append(std::string& line, const Column& column, std::string_view text, bool is_last) const;
};

template <class Row>
class Printer {
 public:
  [[nodiscard]] static Result<Printer> make(std::span<const Field<Row>> fields, std::string_view format,
                                            FormatKind kind, LineStyle style = {}) {
    std::vector<FieldName> names;
    for (const Field<Row>& field : fields) names.push_back(field.named);
    Result<std::vector<Column>> columns = parse_columns(format, kind, names);
    MUSTER_TRY(columns);
    return Printer(fields, std::move(*columns), std::move(style));
  }

  void add_titles(std::string& out) const {
    add_line(out, [](const Field<Row>& field, const Column&) {
      return field.named.title.empty() ? field.named.name : field.named.title;
    });
    if (style_.marks_cuts && !style_.delimiter)
      add_line(out, [](const Field<Row>&, const Column& column) { return std::string(column.width, '-'); });
  }
  void add(std::string& out, const Row& row) const {
    add_line(out, [&](const Field<Row>& field, const Column&) { return field.text(row); });
  }
  // The texts of its fields, except for those with these letters.
  [[nodiscard]] std::string key_of(const Row& row, std::string_view except) const {
    std::string key;
    add_line(key, [&](const Field<Row>& field, const Column&) {
      return except.contains(field.named.letter) ? "" : field.text(row);
    });
    return key;
  }

 private:
  Printer(std::span<const Field<Row>> fields, std::vector<Column> columns, LineStyle style)
      : fields_(fields), columns_(std::move(columns)), style_(std::move(style)) {}

  void add_line(std::string& out, const auto& text_of) const {
    for (const Column& column : columns_) {
      if (column.field)
        style_.append(out, column, text_of(fields_[*column.field], column), &column == &columns_.back());
      if (!style_.delimiter) out += column.suffix;
    }
    out += '\n';
  }

  std::span<const Field<Row>> fields_;
  std::vector<Column> columns_;
  LineStyle style_;
};

}  // namespace muster::slurm
