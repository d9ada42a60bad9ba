#pragma once

#include <cstdint>
#include <vector>

#include "model/mig.h"
#include "sched/amounts.h"

namespace muster::sched {

// A part of one card: a share, or with slices a MIG instance. Work that has its GPUs whole has an empty one.
struct Piece {
  GpuShare share;
  int card = 0;
  SliceMask slices = 0;

  [[nodiscard]] bool empty() const { return share == GpuShare{0}; }
  friend auto operator<=>(const Piece&, const Piece&) = default;
};

// What one task takes of a node.
struct Use {
  Amounts amounts;  // With only the GPUs that it has whole,
  GpuSet gpus;      // which are these, once they have been chosen.
  Piece piece;

  [[nodiscard]] GpuSet cards() const { return piece.empty() ? gpus : GpuSet::only(piece.card); }
};

// By how much a node falls short.
struct Lack {
  GpuShare gpus;
  MilliCpus cpus;
  Bytes memory;

  friend auto operator<=>(const Lack&, const Lack&) = default;
};

// What a node has free at one instant. More can be taken than there is, as reservations do. A card is
// either blank, or held whole, or open: shared by the pieces on it, which are all of one sort.
class Room {
 public:
  struct OpenCard {
    int card = 0;
    GpuShare shared;
    std::uint64_t slice_counts = 0;  // A byte for each.

    [[nodiscard]] SliceMask slices() const;
    [[nodiscard]] GpuShare left() const;
  };

  using OpenCards = Few<OpenCard, 3>;

  Room() = default;
  // Where a kubelet picks the cards, their numbers are made up, so one that is held always counts.
  Room(const Amounts& capacity, GpuSet usable, bool only_counts = false)
      : amounts_(capacity), usable_(usable), only_counts_(only_counts) {}

  void take(const Use& use);
  void give(const Use& use);
  void take(const Amounts& amounts) { amounts_ -= amounts; }
  void give(const Amounts& amounts) { amounts_ += amounts; }

  [[nodiscard]] bool holds(const Amounts& demand, const Piece& piece) const;
  [[nodiscard]] Lack lack(const Amounts& demand, const Piece& piece) const;

  // Of GPUs, the blank ones that are not spoken for.
  [[nodiscard]] Amounts free() const;
  [[nodiscard]] GpuSet blank() const { return usable_ - whole_ - open_; }
  [[nodiscard]] GpuSet busy() const { return whole_ + open_; }
  [[nodiscard]] const OpenCards& open_cards() const { return cards_; }
  // An empty one if the card is not open.
  [[nodiscard]] OpenCard load_of(int card) const;

 private:
  void add(const Piece& piece, int times);
  [[nodiscard]] std::int64_t spare_cards() const {
    return amounts_.of[0] - ((open_ & usable_) - whole_).size().count;
  }

  Amounts amounts_;  // Open cards still count as free here.
  GpuSet usable_;
  GpuSet whole_;
  GpuSet open_;
  bool only_counts_ = false;
  OpenCards cards_;  // By index.
};

}  // namespace muster::sched
