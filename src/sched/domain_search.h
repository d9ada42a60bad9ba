#pragma once

#include <optional>
#include <span>
#include <vector>

#include "sched/topology.h"

namespace muster::sched {

// How many nodes there are to be had, or are to be taken, in one domain of the innermost level.
struct Portion {
  int domain = 0;
  int nodes = 0;
};

struct Arrangement {
  std::vector<Portion> portions;
  std::vector<int> spanned;  // For each level, how many domains.
  std::vector<int> slack;    // For each level from the innermost out, what is left in those.

  [[nodiscard]] bool is_tighter_than(const Arrangement& other) const {
    return spanned != other.spanned ? spanned < other.spanned : slack < other.slack;
  }
};

// Runs of `size` nodes, each of which must be inside one domain of that level.
struct Segments {
  int level = 0;
  int size = 1;
};

// Where to take `wanted` nodes, or nothing if there are too few. No other choice spans fewer domains of the
// widest level; nor, of those that span as many, fewer of the next, and so on. With several segments that
// holds down to their level. Among equals it seeks the one that leaves the least in the domains that it
// touches. O(wanted × domains) at worst, and O(domains) where one holds them all.
[[nodiscard]] std::optional<Arrangement> tightest_arrangement(const Topology& topology,
                                                              std::span<const Portion> vacancies, int wanted,
                                                              std::optional<Segments> segments = {});

}  // namespace muster::sched
