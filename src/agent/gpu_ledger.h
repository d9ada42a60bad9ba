#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "format/codec.h"
#include "model/health.h"
#include "model/node.h"

// The rules by which a GPU is scored. They read no clock and call no driver. docs/health.md has them as a
// table.
namespace muster::agent {

// One look at a card. What it can't tell is absent.
struct GpuSample {
  GpuReading reading;
  bool is_lost = false;
  std::vector<int> xids;  // Since the last look.
  // In its whole life.
  std::optional<std::int64_t> corrected_errors;
  std::optional<std::int64_t> uncorrected_errors;
  std::optional<std::int64_t> remapped_rows;
  bool remap_pending = false;
  bool remap_failed = false;
  bool asks_for_reset = false;
  bool is_slowed = false;  // For heat or by its hardware, not by a power limit that was set.
  std::optional<int> links_up;
  // Bytes that it and its network card have sent so far.
  std::optional<std::int64_t> nvlink_sent;
  std::optional<std::int64_t> network_sent;
  std::vector<GpuProcess> strangers;  // They belong to no job.
};

// Something that may well have ended a task on that card.
struct Incident {
  Instant at;
  std::optional<int> xid;
  bool is_hardware = false;
  std::string text;
};

class GpuLedger {
 public:
  // What has happened. It counts for less as time passes.
  struct Mark {
    std::string text;
    int points = 0;
    Instant at;
    bool is_fatal = false;  // Until the next boot.
  };
  // What is so. It counts for more with each look that finds it, and for less with each that does not.
  struct Condition {
    std::string text;
    int points = 0;  // At the full level.
    int level = 0;
    Instant since;
  };

  void observe(const GpuSample& sample, Instant now);
  // A look has been under way for too long.
  void note_hang(Instant now);
  // A restart resets the card. What was fatal still counts against it for a while.
  void note_reboot(Instant now);
  // As if the card were new, with its counters where they stand.
  void clear(Instant now);

  [[nodiscard]] GpuHealth health(int index, Instant now) const;
  // The first since then, and of those the hardware's before the program's.
  [[nodiscard]] const Incident* incident_since(Instant start) const;

  friend const format::Record& record_of(format::Tag<GpuLedger>);

 private:
  void take_xid(int xid, Instant now);
  void take_memory_errors(const GpuSample& sample, Instant now);
  void take_conditions(const GpuSample& sample, Instant now);
  void add_mark(const std::string& kind, Mark mark, int most);
  void add_incident(Incident incident);
  void track(const std::string& kind, bool holds, Condition condition, int step);
  void regrade(Instant now);
  [[nodiscard]] std::vector<Evidence> evidence(Instant now) const;

  std::optional<std::int64_t> corrected_;
  std::optional<std::int64_t> uncorrected_;
  std::optional<std::int64_t> remapped_;
  // Of corrected errors, in thousandths, as of the last: with a short memory, and with a long one.
  std::int64_t recent_ = 0;
  std::int64_t usual_ = 0;
  Instant last_corrected_;
  int most_links_ = 0;
  std::map<std::string, Mark> marks_;
  std::map<std::string, Condition> conditions_;
  std::vector<Incident> incidents_;
  GpuGrade grade_ = GpuGrade::kHealthy;
  Instant since_;
  int calm_looks_ = 0;
  int relapses_ = 0;
};

const format::Record& record_of(
    format::Tag<GpuLedger>);  // NOLINT(readability-redundant-declaration): for lookup.

}  // namespace muster::agent
