#include "model/array.h"

#include "model/error.h"

namespace muster {

std::int64_t ArraySpec::size() const {
  std::int64_t total = 0;
  for (const IndexRange& range : ranges) total += range.size();
  return total;
}

std::int64_t ArraySpec::index_at(std::int64_t position) const {
  for (const IndexRange& range : ranges) {
    if (position < range.size()) return range.first + (position * range.step);
    position -= range.size();
  }
  invariant_broken("the position is inside the array", std::source_location::current());
}

std::optional<std::int64_t> ArraySpec::position_of(std::int64_t index) const {
  std::int64_t before = 0;
  for (const IndexRange& range : ranges) {
    if (index >= range.first && index <= range.last && (index - range.first) % range.step == 0) {
      return before + ((index - range.first) / range.step);
    }
    before += range.size();
  }
  return std::nullopt;
}

}  // namespace muster
