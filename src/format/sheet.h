#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/error.h"

// Tables of text, as programs and spreadsheets save them.
namespace muster::format {

struct SheetRow {
  int line = 0;
  std::vector<std::string> cells;  // Trimmed.
};

struct Sheet {
  char separator = ',';
  std::vector<std::string> titles;  // In lower case, with `_` for a space or a dash.
  std::vector<SheetRow> rows;       // Those after the titles, without the empty ones.
};

// Without a byte-order mark, in UTF-8 if it was UTF-16, and with LF for each line end.
[[nodiscard]] std::string saved_text(std::string_view bytes);

// Finds the row of titles that `recognises` accepts, among the first lines and with any usual separator.
[[nodiscard]] std::optional<Sheet> read_sheet(
    std::string_view text, const std::function<bool(const std::vector<std::string>&)>& recognises);

// The decimal mark that this number proves, as 1,5 and 1.234.567 do; 0 if it proves none.
[[nodiscard]] char decimal_mark_of(std::string_view number);
// With either decimal mark, and thousands set off in any usual way. One such as 1,234 is kConflict unless the
// mark is known.
[[nodiscard]] Result<double> parse_number(std::string_view text, char decimal_mark);

}  // namespace muster::format
