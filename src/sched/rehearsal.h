#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/job.h"
#include "model/pool.h"
#include "sched/amounts.h"

namespace muster::sched {

struct Board;
struct NodeSlot;
struct Path;
struct Spot;
struct Waiter;

// Tries where waiting jobs would go, were the nodes that are starting up already, and some that are off too.
// Each that it seats keeps its room and its quota from those after it. It undoes all that when it ends.
class Rehearsal {
 public:
  Rehearsal(Board& board, std::span<const std::string> starting);
  Rehearsal(const Rehearsal&) = delete;
  Rehearsal& operator=(const Rehearsal&) = delete;
  ~Rehearsal();

  struct Turn {
    JobId job{};
    std::int64_t stands_for = 1;
  };
  // The first so many, in the order in which they are served. Jobs that could stand in for each other are
  // together.
  [[nodiscard]] std::vector<std::vector<Turn>> line(std::size_t most);
  // Elastic jobs that run below their full size, and could grow; and from when one of them may.
  [[nodiscard]] std::vector<JobId> growable() const;
  [[nodiscard]] Instant may_grow_from(JobId job) const;

  struct Wish {
    std::uint64_t shut_pools = 0;
    bool is_itself = true;            // And not a further element of its array, or a part to be added to it.
    std::optional<int> nodes;         // Instead of its fewest.
    const Pool* only_in = nullptr;    // And not on the site's other nodes.
    std::vector<std::string> except;  // In order.
  };
  struct Seats {
    bool is_over_limit = false;
    bool lacks_nodes = false;          // Those that are on would be too few even if they were empty.
    std::vector<std::string> nodes;    // None if there is no room.
    std::vector<std::string> started;  // Of those, the ones that were off.
  };
  // Takes the first of `off` that will do, as few as can be, and no more than `most`.
  [[nodiscard]] Seats seat(const Job& job, const Wish& wish, std::span<const std::string> off = {},
                           std::size_t most = 0);
  // Whether the job would fit if all of those nodes were on and empty.
  [[nodiscard]] bool could_ever_seat(const Job& job, const Wish& wish);

 private:
  [[nodiscard]] std::optional<Seats> as_promised(JobId job) const;
  void switch_on(NodeSlot& node);
  void switch_off_all_but(std::size_t first, std::span<const Spot> kept);
  void take(const Waiter& job, std::span<const Spot> spots);

  struct Switched;

  Board& board_;
  std::vector<Switched> switched_;
  std::vector<NodeSlot*> held_;
  std::vector<std::pair<const Path*, Charge>> charged_;
};

// No other job is given these nodes, until the next call. Returns whether that is a change.
bool keep_nodes(Board& board, JobId job, std::span<const std::string> nodes);

}  // namespace muster::sched
