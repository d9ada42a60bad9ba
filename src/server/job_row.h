#pragma once

#include "server/row_listing.h"

namespace muster::server {

// Writes jobs as rows, with what one reader may see of them.
class JobRows {
 public:
  explicit JobRows(const Sight& insight) : insight_(insight) {}

  // A job that waits, or that ended while it did.
  void add_unstarted(const Listed& listed);
  void add_attempt(const Job& job, int number, bool is_latest);
  // The live ones, and those of `ended` that belong to that attempt.
  void add_steps(const Job& job, int attempt, std::span<const EndedStep> ended);

  [[nodiscard]] std::string take() { return writer_.take(); }

 private:
  [[nodiscard]] api::JobRow common(const Job& job);
  void add_step(const Job& job, const Attempt& attempt, const Step& step);

  const Sight& insight_;
  api::RowWriter writer_;
  std::string notes_;  // Of the row in hand.
};

}  // namespace muster::server
