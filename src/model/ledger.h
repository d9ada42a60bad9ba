#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/job.h"

namespace muster {

// From `start` to `end`, a job held, used or wasted so much of one model. Entries outlive their jobs, and any
// period's usage is their sum.
struct LedgerEntry {
  // Stored by number.
  enum class Kind : std::uint8_t { kHeld, kMeasured, kLostToPreemption, kLostToFault };

  Kind kind = Kind::kHeld;
  JobId job{};
  Instant start;
  Instant end;
  std::string user;
  std::string queue;  // Its path, as it was then; only its name, for jobs from before the ledger.
  std::string project;
  std::string gpu_type;  // Empty for tasks without GPUs.
  std::string pool;      // If it was rented.
  std::int64_t micro_gpus = 0;
  MilliCpus cpus;
  // Only where it was measured.
  std::int64_t busy_micro_gpus = 0;
  std::int64_t milliwatts = 0;

  [[nodiscard]] std::string leaf() const { return queue.substr(queue.rfind('/') + 1); }
};

// What an attempt holds of one model, in one pool or none.
struct Holding {
  std::string gpu_type;
  std::string pool;
  MilliGpus gpus;
  MilliCpus cpus;
  std::optional<Instant> until;  // If it gave that back before its own end.
};

[[nodiscard]] std::vector<Holding> holdings_of(const Attempt& attempt);

// Says whose it is, and no more.
[[nodiscard]] LedgerEntry entry_for(const Job& job, const Attempt& attempt, LedgerEntry::Kind kind);
// What it held, and how much of that was in vain. One that still runs is taken to end at `now`.
[[nodiscard]] std::vector<LedgerEntry> entries_of(const Job& job, const Attempt& attempt, Instant now);

}  // namespace muster
