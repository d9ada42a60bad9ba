#include "sched/node_index.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/error.h"

namespace muster::sched {
namespace {

std::uint64_t scrambled(std::uint64_t bits) {
  bits = (bits ^ (bits >> 31)) * 0x9E3779B97F4A7C15U;
  return (bits ^ (bits >> 29)) * 0xBF58476D1CE4E5B9U;
}

// Requires: some GPU of it is ailing.
Absence shortfall_of(const Node& node) {
  const GpuHealth& gpu = *node.report.health.find_gpu(node.ailing_gpus.first());
  return {.node = node.name,
          .state = fmt::format("short of its {} GPU {}",
                               gpu.grade == GpuGrade::kFailed ? "failed" : "degrading", gpu.index),
          .since = gpu.since};
}

Vacancy vacancy_of(const Room& room, const NodeKind& kind) {
  const Amounts free = room.free();
  GpuShare largest;
  std::uint64_t pattern = kind.islands.empty() ? 0 : scrambled(room.blank().bits());
  for (const Room::OpenCard& card : room.open_cards()) {
    largest = std::max(largest, card.left());
    pattern += scrambled((static_cast<std::uint64_t>(card.left().count) << 8) + card.slices() + 1);
  }
  // Some card that an administrator has partitioned is unused.
  if (kind.working - kind.usable - room.busy() != GpuSet{}) largest = kWholeGpu;
  return {.gpus = (kWholeGpu * free.of[0]) + largest,
          .cpus = free.basic().cpus,
          .memory = free.basic().memory,
          .pattern = static_cast<std::uint32_t>(pattern >> 32)};
}

}  // namespace

bool NodeSlot::has_labels(const Labels& labels) const {
  return std::ranges::includes(record->labels, labels);
}

Room NodeSlot::empty_room() const {
  Room empty(traits->capacity, traits->usable, traits->runs_pods);
  empty.take(outside);
  return empty;
}

bool has_place_for(const Room& room, const Offer& offer) {
  if (offer.pieces.empty()) return room.holds(offer.demand, {});
  return std::ranges::any_of(offer.pieces,
                             [&](const Piece& piece) { return room.holds(offer.demand, piece); });
}

KindIndex NodeIndex::index_of(const NodeKind& kind) {
  const auto [known, added] = kinds_.try_emplace(kind, stocks_.size());
  if (added) stocks_.push_back({.kind = kind});
  return known->second;
}

NodeSlot& NodeIndex::set(NodePtr record, const NodeKind& sound, const NodeKind& kind,
                         std::optional<Absence> absence, const Amounts& outside) {
  NodeSlot*& node = by_name_[record->name];
  if (node == nullptr) {
    node = &slots_.emplace_back(record->name, static_cast<int>(slots_.size()));
  } else {
    unfile(*node);
    count(*node, -1);
    count_outsiders(*node, -1);
  }
  node->sound_kind = index_of(sound);
  node->kind = &kind == &sound ? node->sound_kind : index_of(kind);
  node->traits = &stocks_[node->kind].kind;
  node->absence = std::move(absence);
  node->held = node->held - node->outside.basic() + outside.basic();
  node->outside = outside;
  node->room = node->empty_room();
  for (const Occupant& occupant : node->occupants) node->room.take(occupant.use);
  const Topology::Place before = std::exchange(node->place, topology_.place_of(record->name, record->labels));
  topology_.move(node->number, before, node->place);
  const bool is_as_before =
      node->record && node->record->labels == record->labels && node->record->taints == record->taints;
  node->record = std::move(record);
  if (!is_as_before) reselect(*node);
  count(*node, +1);
  count_outsiders(*node, +1);
  file(*node);
  return *node;
}

void NodeIndex::set_absence(NodeSlot& node, std::optional<Absence> absence) {
  unfile(node);
  count(node, -1);
  node.absence = std::move(absence);
  count(node, +1);
  file(node);
}

void NodeIndex::remove(const std::string& name) {
  NodeSlot& node = *by_name_.at(name);
  invariant(node.occupants.empty(), "a node is empty when it is removed");
  unfile(node);
  count(node, -1);
  count_outsiders(node, -1);
  topology_.move(node.number, node.place, {});
  node.absence = Absence{.node = name, .state = "removed"};
  node.record.reset();
  note_new_ends(node);
  reselect(node);
  by_name_.erase(name);
}

void NodeIndex::occupy(NodeSlot& node, const Occupant& occupant) {
  const Use& use = occupant.use;
  const Room::OpenCard load = node.room.load_of(use.piece.card);
  invariant(!node.room.busy().overlaps(use.gpus), "no GPU is given out twice");
  invariant(use.piece.empty() || (use.piece.share <= load.left() && (use.piece.slices & load.slices()) == 0),
            "no card is over-committed");
  unfile(node);
  node.room.take(use);
  node.held = node.held + use.amounts.basic();
  node.occupants.push_back(occupant);
  have_pods_moved_ |= census_.add(node.number, occupant.resident, +1);
  file(node);
}

void NodeIndex::vacate(NodeSlot& node, const Running* job) {
  const auto occupant = std::ranges::find(node.occupants, job, &Occupant::job);
  invariant(occupant != node.occupants.end(), "only what is held is released");
  unfile(node);
  node.room.give(occupant->use);
  node.held = node.held - occupant->use.amounts.basic();
  have_pods_moved_ |= census_.add(node.number, occupant->resident, -1);
  node.occupants.erase(occupant);
  file(node);
}

void NodeIndex::set_end(NodeSlot& node, const Running* job, Instant end) {
  unfile(node);
  for (Occupant& occupant : node.occupants) {
    if (occupant.job == job) occupant.end = end;
  }
  file(node);
}

NodeSlot* NodeIndex::find(const std::string& name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

void NodeIndex::count(const NodeSlot& node, int change) {
  Stock& stock = stocks_[node.kind];
  if (node.is_expected()) stock.expected += change;
  if (!node.absence) stock.available += change;

  Stock& sound = stocks_[node.sound_kind];
  sound.total += change;
  Resources each = sound.kind.capacity.basic();
  each.gpus = sound.kind.working.size();
  capacity_ = change > 0 ? capacity_ + each : capacity_ - each;
  if (change < 0) {
    sound.absent.erase(node.number);
  } else if (node.absence || node.kind != node.sound_kind) {
    sound.absent.emplace(node.number, node.absence ? *node.absence : shortfall_of(*node.record));
  }
}

void NodeIndex::file(NodeSlot& node) {
  Stock& stock = stocks_[node.kind];
  node.vacancy = vacancy_of(node.room, stock.kind);
  node.first_end = kSomeDay;
  node.last_end = node.last_end_on_gpus = {};
  for (const Occupant& occupant : node.occupants) {
    node.first_end = std::min(node.first_end, occupant.end);
    node.last_end = std::max(node.last_end, occupant.end);
    if (occupant.use.cards().overlaps(stock.kind.usable))
      node.last_end_on_gpus = std::max(node.last_end_on_gpus, occupant.end);
  }
  note_new_ends(node);
  if (node.absence) return;
  stock.by_free.emplace(node.vacancy, node.number);
  file_as_idle(node, true);
}

void NodeIndex::unfile(const NodeSlot& node) {
  if (node.absence) return;
  stocks_[node.kind].by_free.erase({node.vacancy, node.number});
  file_as_idle(node, false);
}

void NodeIndex::note_new_ends(NodeSlot& node) {
  if (!std::exchange(node.is_misfiled, true)) misfiled_.push_back(&node);
}

void NodeIndex::sort_by_ends() {
  for (NodeSlot* node : misfiled_) {
    node->is_misfiled = false;
    if (const std::optional<EndFiling> before = std::exchange(node->filed_by_end, std::nullopt)) {
      Stock& stock = stocks_[before->kind];
      stock.by_last_end.erase({before->last_end, before->held, node->number});
      if (before->first_end != kSomeDay) stock.by_first_end.erase({before->first_end, node->number});
    }
    if (!node->is_expected()) continue;
    Stock& stock = stocks_[node->kind];
    stock.by_last_end.emplace(node->last_end, node->held, node->number);
    if (node->first_end != kSomeDay) stock.by_first_end.emplace(node->first_end, node->number);
    node->filed_by_end = {
        .kind = node->kind, .first_end = node->first_end, .last_end = node->last_end, .held = node->held};
  }
  misfiled_.clear();
}

void NodeIndex::file_as_idle(const NodeSlot& node, bool is_idle) {
  if (!node.occupants.empty() || node.outside.basic().gpus > Gpus{0}) return;
  const int domain = node.place.back();
  Stock& stock = stocks_[node.kind];
  std::vector<int>& idle = stock.idle_in[domain];
  stock.by_idle.erase({idle.size(), domain});
  const auto place = std::ranges::lower_bound(idle, node.number);
  is_idle ? idle.insert(place, node.number) : idle.erase(place);
  if (!idle.empty()) stock.by_idle.emplace(idle.size(), domain);
}

}  // namespace muster::sched
