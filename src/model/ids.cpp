#include "model/ids.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace muster {
namespace {

// Takes a whole run of digits, or else one character, off the front.
std::string_view take_piece(std::string_view& text) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const std::string_view piece = text.substr(0, std::max<std::size_t>(digits, 1));
  text.remove_prefix(piece.size());
  return piece;
}

}  // namespace

bool NameOrder::operator()(std::string_view a, std::string_view b) const {
  while (!a.empty() && !b.empty()) {
    const std::string_view left = take_piece(a);
    const std::string_view right = take_piece(b);
    if (left != right) return std::pair(left.size(), left) < std::pair(right.size(), right);
  }
  return a.empty() && !b.empty();
}

std::string to_text(JobId id) { return std::to_string(std::to_underlying(id)); }

std::string to_text(const JobRef& ref) {
  return ref.index ? fmt::format("{}_{}", to_text(ref.id), *ref.index) : to_text(ref.id);
}

std::string to_text(const TaskId& task) {
  return fmt::format("{}.{}.{}", to_text(task.job), task.attempt, task.rank);
}

}  // namespace muster
