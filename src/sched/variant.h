#pragma once

#include <optional>
#include <vector>

#include "sched/board.h"
#include "sched/timeline.h"

namespace muster::sched {

// A waiting job in another shape, for asking where it would fit then. Its spots are good until the pass is
// over.
class Variant {
 public:
  Variant(Board& board, Waiter job, Shape shape);
  Variant(const Variant&) = delete;
  Variant& operator=(const Variant&) = delete;
  ~Variant() { Shapes::release(*job_.shape); }

  [[nodiscard]] const Waiter& operator*() const { return job_; }
  // As that view of the job itself, but of this.
  [[nodiscard]] Viewpoint as_seen(const Viewpoint& view) const;
  // Both heed its limits.
  [[nodiscard]] bool fits(const Viewpoint& view) const;
  [[nodiscard]] std::optional<std::vector<Spot>> room(const Viewpoint& view) const;

 private:
  Board& board_;
  Waiter job_;
};

// The best room for the job out of these nodes.
[[nodiscard]] std::optional<std::vector<Spot>> room_among(Board& board, const Viewpoint& view,
                                                          std::vector<std::string> nodes);

}  // namespace muster::sched
