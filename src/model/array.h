#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace muster {

struct IndexRange {
  std::int64_t first = 0;
  std::int64_t last = 0;
  std::int64_t step = 1;

  [[nodiscard]] std::int64_t size() const { return ((last - first) / step) + 1; }
  friend bool operator==(const IndexRange&, const IndexRange&) = default;
};

// The indices of a job array. A position counts them from 0 in the order given. Calls are O(ranges).
struct ArraySpec {
  std::vector<IndexRange> ranges;  // No index appears twice.
  std::optional<std::int64_t> most_running;

  [[nodiscard]] std::int64_t size() const;

  // Requires: position < size().
  [[nodiscard]] std::int64_t index_at(std::int64_t position) const;
  [[nodiscard]] std::optional<std::int64_t> position_of(std::int64_t index) const;
  friend bool operator==(const ArraySpec&, const ArraySpec&) = default;
};

}  // namespace muster
