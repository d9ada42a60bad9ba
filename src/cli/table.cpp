#include "cli/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>

#include "cli/terminal.h"
#include "os/log.h"

namespace muster::cli {
namespace {

constexpr std::size_t kGap = 2;

std::size_t total_of(const std::vector<std::size_t>& widths) {
  std::size_t total = 0;
  for (const std::size_t width : widths) total += width == 0 ? 0 : width + kGap;
  return total - std::min(total, kGap);
}

}  // namespace

Table::Table(std::vector<Column> columns) : columns_(std::move(columns)), rows_(1), widest_(columns_.size()) {
  for (const Column& column : columns_) rows_[0].emplace_back(column.title);
}

void Table::add(std::vector<std::string> cells) {
  for (std::size_t at = 0; at < cells.size(); ++at) {
    cells[at] = os::printable(cells[at]);
    if (!cells[at].empty())
      widest_[at] = std::max({widest_[at], width_of(cells[at]), columns_[at].title.size()});
  }
  rows_.push_back(std::move(cells));
}

// Starts from the narrowest table that keeps all it can, then shares out the room that is left.
std::vector<std::size_t> Table::widths_within(std::size_t width) const {
  if (total_of(widest_) <= width) return widest_;
  std::vector<std::size_t> widths = widest_;
  for (std::size_t at = 0; at < widths.size(); ++at) {
    if (columns_[at].cut_to > 0) widths[at] = std::min(widths[at], columns_[at].cut_to);
  }
  for (int turn = 1; turn <= std::ssize(columns_) && total_of(widths) > width; ++turn) {
    const auto column = std::ranges::find(columns_, turn, &Column::dropped_at);
    if (column != columns_.end()) widths[column - columns_.begin()] = 0;
  }
  for (bool grew = true; std::exchange(grew, false);) {
    for (std::size_t at = 0; at < widths.size() && total_of(widths) < width; ++at) {
      if (widths[at] == 0 || widths[at] == widest_[at]) continue;
      ++widths[at];
      grew = true;
    }
  }
  return widths;
}

std::string Table::render(std::optional<std::size_t> width) const {
  const std::vector<std::size_t> widths = widths_within(width.value_or(SIZE_MAX));
  std::string text;
  for (const std::vector<std::string>& row : rows_) {
    std::string line;
    for (std::size_t at = 0; at < row.size(); ++at) {
      if (widths[at] == 0) continue;
      const std::string cell = fitted(row[at], widths[at]);
      const std::string padding(widths[at] - width_of(cell), ' ');
      line.append(columns_[at].right ? padding + cell : cell + padding).append(kGap, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text.append(width ? fitted(line, *width) : line).append("\n");
  }
  return text;
}

Details& Details::add(std::string_view label, std::string_view value) {
  constexpr std::size_t kLabelWidth = 13;
  if (value.empty()) return *this;
  text_ += fmt::format("  {:<{}}{}\n", label, kLabelWidth,
                       wrapped(os::printable(value), kLabelWidth + 2, terminal_width().value_or(SIZE_MAX)));
  return *this;
}

}  // namespace muster::cli
