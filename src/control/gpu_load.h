#pragma once

#include <map>
#include <vector>

#include "model/job.h"
#include "model/policy.h"

namespace muster::control {

// The times in which something has no room.
class FullTimes {
 public:
  struct Span {
    Instant from;
    Instant until;
  };

  // In any order, and they may overlap.
  explicit FullTimes(std::vector<Span> spans);

  [[nodiscard]] const std::vector<Span>& spans() const { return spans_; }
  [[nodiscard]] bool has_room(Instant start, Duration length) const;
  // The first instant from then on that is in none.
  [[nodiscard]] Instant first_room(Instant from) const;

 private:
  std::vector<Span> spans_;  // In order, and apart.
};

// GPUs that are spoken for from now on: in the cluster, and under each queue's limit. It counts them in
// total, and knows nothing of nodes.
class GpuLoad {
 public:
  // So many GPUs for so long.
  struct Block {
    MilliGpus gpus;
    Duration length{};
  };

  GpuLoad(const Policy& policy, MilliGpus capacity, Instant now);

  void add(const Job& job, Instant from, const Block& block);
  void remove(const Job& job, Instant from, const Block& block);

  // The least of the job's bounds.
  [[nodiscard]] MilliGpus room_for(const Job& job) const;
  // Until `horizon`. Where more wants to run now than can, it is taken to be full until all that is done.
  // O(size).
  [[nodiscard]] FullTimes too_full_for(const Job& job, MilliGpus gpus, Instant horizon) const;
  // Whether more wants to run now than can.
  [[nodiscard]] bool has_backlog() const;
  [[nodiscard]] std::int64_t size() const;

 private:
  struct Bound {
    const Queue* queue = nullptr;  // Null for the cluster.
    MilliGpus most;
  };
  struct Tally {
    std::map<Instant, std::int64_t> changes;
    double backlog = 0;  // Thousandths of GPUs times hours.
    MilliGpus most;

    [[nodiscard]] bool is_over(Instant now) const;
    void add_full_spans(MilliGpus gpus, Instant now, Instant horizon,
                        std::vector<FullTimes::Span>& spans) const;
  };

  [[nodiscard]] std::vector<Bound> bounds_of(const Job& job) const;

  const Policy* policy_;
  MilliGpus capacity_;
  Instant now_;
  std::map<const Queue*, Tally> tallies_;  // Their order decides nothing.
};

}  // namespace muster::control
