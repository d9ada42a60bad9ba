#pragma once

#include <optional>
#include <vector>

#include "model/learned.h"
#include "model/stranded.h"
#include "sched/shape.h"

namespace muster::sched {

// Learns what jobs come, and judges by that what a node's free room is good for. Its judgement changes only
// between epochs, and until the first is over it has none.
class Packing {
 public:
  Packing(const NodeIndex& nodes, JobMix mix) : nodes_(nodes), mix_(std::move(mix)) {}

  void learn(const ShapeClass& shape);
  void note_new_capacity() { forecast_.reset(); }
  [[nodiscard]] const JobMix& mix() const { return mix_; }

  // How much future use the node would lose by that task, in thousandths of a GPU. Only differences have a
  // meaning. O(its open cards, and sizes of task).
  [[nodiscard]] std::int64_t loss(const NodeSlot& node, const Offer& offer, const Piece& piece);
  [[nodiscard]] Stranded stranded_on(const NodeSlot& node);

 private:
  // What tasks need of CPUs or memory for each thousandth of a GPU.
  struct Ratio {
    double stated = 0;
    double by_default = 1;  // The part of the demand that takes its node's own ratio instead.
  };
  struct Appetite {
    Ratio cpus;
    Ratio memory;
    double demand = 0;
    MilliGpus least_share = kOneGpu;
  };
  struct Block {
    std::int64_t gpus = 0;
    double weight = 0;  // Its part of all demand.
    Appetite appetite;
  };
  struct Forecast {
    Appetite appetite;
    std::vector<double> waste;  // Of a shared card in the end, by the thousandths that it has left.
    std::vector<Block> blocks;
    std::vector<double> scarcity;  // By kind of node.
  };
  struct State {
    std::int64_t blank = 0;
    double leftovers = 0;  // As much of them as is likely to be used.
    double cpus = 0;
    double memory = 0;
  };

  [[nodiscard]] static Appetite appetite_of(const std::map<JobMix::Size, JobMix::Count>& mix,
                                            std::optional<MilliGpus> only_size = {});
  // The GPUs that so many CPUs, or so much memory, could serve.
  [[nodiscard]] static double served_by(double amount, const Ratio& ratio, std::int64_t capacity,
                                        const NodeKind& kind);
  [[nodiscard]] Forecast make_forecast() const;
  [[nodiscard]] double cost_of(const State& state, const NodeKind& kind) const;

  const NodeIndex& nodes_;
  JobMix mix_;
  std::optional<Forecast> forecast_;
  std::optional<Appetite> latest_;
};

}  // namespace muster::sched
