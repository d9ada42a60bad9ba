#include "sched/room.h"

#include <algorithm>

namespace muster::sched {
namespace {

std::uint64_t one_in_each_byte(SliceMask slices) {
  std::uint64_t counts = 0;
  for (int slice = 0; slice < kMigSlices; ++slice)
    counts |= std::uint64_t{(slices >> slice) & 1U} << (8 * slice);
  return counts;
}

}  // namespace

SliceMask Room::OpenCard::slices() const {
  unsigned mask = 0;
  for (int slice = 0; slice < kMigSlices && slice_counts != 0; ++slice)
    mask |= ((slice_counts >> (8 * slice)) & 0xFF) == 0 ? 0 : 1U << slice;
  return static_cast<SliceMask>(mask);
}

GpuShare Room::OpenCard::left() const {
  return kWholeGpu - shared - (kWholeGpu / kMigSlices * std::popcount(slices()));
}

// A GPU that is held may have failed since, and then is no part of the count either way.
void Room::take(const Use& use) {
  amounts_ -= use.amounts;
  if (!only_counts_) amounts_.of[0] += (use.gpus - usable_).size().count;
  whole_ = whole_ + use.gpus;
  if (!use.piece.empty()) add(use.piece, +1);
}

void Room::give(const Use& use) {
  amounts_ += use.amounts;
  if (!only_counts_) amounts_.of[0] -= (use.gpus - usable_).size().count;
  whole_ = whole_ - use.gpus;
  if (!use.piece.empty()) add(use.piece, -1);
}

void Room::add(const Piece& piece, int times) {
  auto* load = std::ranges::lower_bound(cards_, piece.card, {}, &OpenCard::card);
  if (load == cards_.end() || load->card != piece.card) load = cards_.insert(load, {.card = piece.card});
  if (piece.slices == 0) load->shared = load->shared + (piece.share * times);
  load->slice_counts += one_in_each_byte(piece.slices) * static_cast<std::uint64_t>(times);
  open_.insert(piece.card);
  if (load->shared != GpuShare{0} || load->slice_counts != 0) return;
  open_ = open_ - GpuSet::only(piece.card);
  cards_.erase(load);
}

Room::OpenCard Room::load_of(int card) const {
  return open_.contains(card) ? *std::ranges::find(cards_, card, &OpenCard::card) : OpenCard{.card = card};
}

Amounts Room::free() const {
  Amounts free = amounts_;
  free.of[0] = spare_cards();
  return free;
}

bool Room::holds(const Amounts& demand, const Piece& piece) const {
  if (!amounts_.covers(demand)) return false;
  if (piece.empty()) return demand.of[0] == 0 || cards_.empty() || spare_cards() >= demand.of[0];
  if (whole_.contains(piece.card)) return false;
  // While whole cards are owed, those that are open are left to drain.
  if (usable_.contains(piece.card) && spare_cards() < (open_.contains(piece.card) ? 0 : 1)) return false;
  const OpenCard load = load_of(piece.card);
  return piece.slices == 0 ? load.slice_counts == 0 && load.shared + piece.share <= kWholeGpu
                           : load.shared == GpuShare{0} && (load.slices() & piece.slices) == 0;
}

Lack Room::lack(const Amounts& demand, const Piece& piece) const {
  const Resources gap = demand.basic() - free().basic();
  GpuShare gpus = kWholeGpu * gap.gpus.count;
  if (!piece.empty()) {
    const OpenCard load = load_of(piece.card);
    const bool must_drain = whole_.contains(piece.card) ||
                            (piece.slices == 0 ? load.slice_counts != 0 : load.shared > GpuShare{0});
    gpus = piece.slices == 0
               ? piece.share - load.left()
               : kWholeGpu / kMigSlices * std::popcount<SliceMask>(load.slices() & piece.slices);
    if (must_drain) gpus = whole_.contains(piece.card) ? kWholeGpu : kWholeGpu - load.left();
  }
  return {.gpus = std::max(gpus, GpuShare{}),
          .cpus = std::max(gap.cpus, MilliCpus{}),
          .memory = std::max(gap.memory, Bytes{})};
}

}  // namespace muster::sched
