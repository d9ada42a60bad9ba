#pragma once

#include <cstdint>
#include <memory>

#include "model/job.h"

namespace muster::control {

// Jobs by id, with snapshots that cost O(1) and can be read on any thread.
//
// A trie whose nodes and records are copied on the first write after a snapshot, and changed in place
// from then on. Each call is O(log of the highest id), to base 32.
class JobTable {
  struct Branch;

 public:
  class Snapshot {
   public:
    [[nodiscard]] JobPtr find(JobId id) const;

    // The job with the lowest id above `after`, if any.
    [[nodiscard]] JobPtr next(JobId after) const;
    // Likewise the highest below.
    [[nodiscard]] JobPtr previous(JobId before) const;

   private:
    friend JobTable;
    std::shared_ptr<Branch> root_;
    int height_ = 1;
  };

  // Valid until that job is next edited or erased.
  [[nodiscard]] const Job* find(JobId id) const;

  // Requires: no job has its id.
  Job& insert(Job job);

  // Both require: the job is there. A reference is valid until the next snapshot.
  Job& edit(JobId id);
  void erase(JobId id);

  // As snapshot().find(id), but the next write copies only this record. Requires: the job is there.
  [[nodiscard]] JobPtr share(JobId id);
  [[nodiscard]] Snapshot snapshot();

 private:
  struct Slot;
  [[nodiscard]] static const Slot* find_slot(const Snapshot& trie, JobId id);
  [[nodiscard]] static JobPtr first_from(const Branch& branch, int level, std::uint64_t key);
  [[nodiscard]] static JobPtr last_up_to(const Branch& branch, int level, std::uint64_t key);
  Branch& own_root();
  Slot& own_slot(JobId id);
  bool erase_below(Branch& branch, int level, std::uint64_t key);

  Snapshot now_;
  std::uint64_t era_ = 1;  // What was made in an earlier era may be shared with a snapshot.
  std::uint64_t root_era_ = 0;
};

}  // namespace muster::control
