#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Text for people. Control characters in it are always made visible, since other users wrote some of it.
namespace muster::cli {

struct Column {
  std::string_view title;
  bool right = false;
  std::size_t cut_to = 0;  // The least to which it may be cut; 0 if it may not.
  int dropped_at = 0;      // If cutting is not enough, columns go in this order, from 1; 0 stays.
};

class Table {
 public:
  explicit Table(std::vector<Column> columns);

  // Requires: a cell for each column.
  void add(std::vector<std::string> cells);
  // A column without any text is left out.
  [[nodiscard]] std::string render(std::optional<std::size_t> width) const;

 private:
  [[nodiscard]] std::vector<std::size_t> widths_within(std::size_t width) const;

  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> rows_;  // The titles first.
  std::vector<std::size_t> widest_;
};

// Lines of a label and a value. An empty value is left out, and a long one wrapped.
class Details {
 public:
  Details& add(std::string_view label, std::string_view value);
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

}  // namespace muster::cli
