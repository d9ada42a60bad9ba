#include "control/job_table.h"

#include <algorithm>
#include <array>
#include <utility>

#include "model/error.h"
#include "model/prefetch.h"

namespace muster::control {
namespace {

constexpr int kBits = 4;  // Copying a branch touches all its children, so it has few.
constexpr std::size_t kAhead = 4;
constexpr std::size_t kWidth = std::size_t{1} << kBits;

std::size_t digit(std::uint64_t key, int level) { return (key >> (kBits * level)) % kWidth; }

bool fits(std::uint64_t key, int height) { return kBits * height >= 64 || key >> (kBits * height) == 0; }

}  // namespace

// Holds a Job at level 0, and a Branch above.
struct JobTable::Slot {
  std::shared_ptr<void> child;
  std::uint64_t era = 0;
};

struct JobTable::Branch {
  std::array<Slot, kWidth> slots;
};

namespace {

// The slot's child, made or copied if need be so that no snapshot sees it.
template <class Child, class Slot>
Child& own(Slot& slot, std::uint64_t era) {
  if (!slot.child) {
    slot = {.child = std::make_shared<Child>(), .era = era};
  } else if (slot.era != era) {
    slot = {.child = std::make_shared<Child>(*static_cast<const Child*>(slot.child.get())), .era = era};
  }
  return *static_cast<Child*>(slot.child.get());
}

}  // namespace

JobPtr JobTable::Snapshot::find(JobId id) const {
  const Slot* slot = find_slot(*this, id);
  return slot == nullptr ? nullptr : std::static_pointer_cast<const Job>(slot->child);
}

JobPtr JobTable::Snapshot::next(JobId after) const {
  const std::uint64_t key = std::to_underlying(after) + 1;
  return root_ && key != 0 && fits(key, height_) ? first_from(*root_, height_ - 1, key) : nullptr;
}

JobPtr JobTable::Snapshot::previous(JobId before) const {
  const std::uint64_t key = std::to_underlying(before) - 1;
  if (!root_ || before == JobId{}) return nullptr;
  return last_up_to(*root_, height_ - 1, fits(key, height_) ? key : UINT64_MAX);
}

const Job* JobTable::find(JobId id) const {
  const Slot* slot = find_slot(now_, id);
  return slot == nullptr ? nullptr : static_cast<const Job*>(slot->child.get());
}

Job& JobTable::insert(Job job) {
  while (!fits(std::to_underlying(job.id), now_.height_)) {
    auto taller = std::make_shared<Branch>();
    taller->slots[0] = {.child = std::move(now_.root_), .era = root_era_};
    now_.root_ = std::move(taller);
    root_era_ = era_;
    ++now_.height_;
  }
  Slot& slot = own_slot(job.id);
  invariant(!slot.child, "a job's id is new");
  return own<Job>(slot, era_) = std::move(job);
}

Job& JobTable::edit(JobId id) {
  Slot& slot = own_slot(id);
  invariant(slot.child && fits(std::to_underlying(id), now_.height_), "an edited job exists");
  return own<Job>(slot, era_);
}

void JobTable::erase(JobId id) {
  invariant(find(id) != nullptr, "an erased job exists");
  erase_below(own_root(), now_.height_ - 1, std::to_underlying(id));
}

JobPtr JobTable::share(JobId id) {
  Slot& slot = own_slot(id);
  slot.era = 0;
  return std::static_pointer_cast<const Job>(slot.child);
}

JobTable::Snapshot JobTable::snapshot() {
  ++era_;
  return now_;
}

const JobTable::Slot* JobTable::find_slot(const Snapshot& trie, JobId id) {
  const std::uint64_t key = std::to_underlying(id);
  const Branch* branch = fits(key, trie.height_) ? trie.root_.get() : nullptr;
  for (int level = trie.height_ - 1; level > 0 && branch != nullptr; --level) {
    branch = static_cast<const Branch*>(branch->slots[digit(key, level)].child.get());
  }
  return branch == nullptr ? nullptr : &branch->slots[digit(key, 0)];
}

JobPtr JobTable::last_up_to(const Branch& branch, int level, std::uint64_t key) {
  for (std::size_t at = digit(key, level) + 1; at-- > 0; key = UINT64_MAX) {
    const std::shared_ptr<void>& child = branch.slots.at(at).child;
    if (!child) continue;
    if (level == 0) return std::static_pointer_cast<const Job>(child);
    if (JobPtr job = last_up_to(*static_cast<const Branch*>(child.get()), level - 1, key)) return job;
  }
  return nullptr;
}

JobPtr JobTable::first_from(const Branch& branch, int level, std::uint64_t key) {
  // Past the key's own slot, everything is above it.
  for (std::size_t i = digit(key, level); i < kWidth; ++i, key = 0) {
    const std::shared_ptr<void>& child = branch.slots[i].child;
    if (!child) continue;
    // Whoever asks is going through them in order.
    if (level == 0 && i + kAhead < kWidth)
      prefetch(static_cast<const Job*>(branch.slots[i + kAhead].child.get()));
    if (level == 0) return std::static_pointer_cast<const Job>(child);
    if (JobPtr found = first_from(*static_cast<const Branch*>(child.get()), level - 1, key)) return found;
  }
  return nullptr;
}

JobTable::Branch& JobTable::own_root() {
  if (!now_.root_ || root_era_ != era_) {
    now_.root_ = now_.root_ ? std::make_shared<Branch>(*now_.root_) : std::make_shared<Branch>();
    root_era_ = era_;
  }
  return *now_.root_;
}

JobTable::Slot& JobTable::own_slot(JobId id) {
  const std::uint64_t key = std::to_underlying(id);
  Branch* branch = &own_root();
  for (int level = now_.height_ - 1; level > 0; --level)
    branch = &own<Branch>(branch->slots[digit(key, level)], era_);
  return branch->slots[digit(key, 0)];
}

// Returns whether the branch is empty now, so that memory follows the live jobs and not the ids used.
bool JobTable::erase_below(Branch& branch, int level, std::uint64_t key) {
  Slot& slot = branch.slots[digit(key, level)];
  if (level == 0 || erase_below(own<Branch>(slot, era_), level - 1, key)) slot = {};
  return std::ranges::none_of(branch.slots, [](const Slot& other) { return other.child != nullptr; });
}

}  // namespace muster::control
