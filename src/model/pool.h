#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/node.h"
#include "model/security.h"

// Nodes that are started when jobs need them, and released when none does.
namespace muster {

enum class Cloud : std::uint8_t { kAws, kGcp, kAzure };

// Where an agent hears that its cloud is about to take the machine back.
struct NoticeSource {
  Cloud cloud = Cloud::kAws;
  std::string url;

  friend bool operator==(const NoticeSource&, const NoticeSource&) = default;
};

struct Pool {
  std::string name;
  HostList nodes;  // The site's own, which are only powered up and down. If none, it rents machines,
  NodeDeclaration declared;  // of this shape.
  int min_nodes = 0;
  std::optional<int> max_nodes;
  double price = 0;              // Of a node, for an hour.
  std::optional<double> carbon;  // In g/kWh, if its power is not the site's.
  Duration boot_time = 5min;
  std::optional<Duration> join_within;
  Duration wait = 1min;   // That a job has had, before nodes are started for it.
  Duration idle = 10min;  // That a node has been, before it is released.
  bool spot = false;
  std::optional<NoticeSource> notice;
  Audience allow;  // If empty, everyone.
  std::string provider;
  std::map<std::string, std::string> settings;  // For the provider,
  Duration timeout = 2min;                      // and for each call of it.

  [[nodiscard]] bool is_rented() const { return nodes.empty(); }
  [[nodiscard]] int most_nodes() const { return max_nodes.value_or(static_cast<int>(nodes.names.size())); }
  [[nodiscard]] Duration time_to_join() const {
    return join_within.value_or(std::max<Duration>(boot_time * 3, 2min));
  }
  // Of rented ones: NAME-1, NAME-2 and so on.
  [[nodiscard]] std::vector<std::string> node_names() const;
};

// What a pool has done so far, without the machines that it still has.
struct PoolHistory {
  std::string pool;
  std::int64_t started = 0;
  std::int64_t reclaimed = 0;
  double node_hours = 0;
  double bill = 0;

  // These two fade, so that a pool that has had a bad week gets another chance.
  double recent_hours = 0;
  double recent_reclaims = 0;
  Instant as_of;

  int failures = 0;  // In a row.
  std::optional<Instant> retry_at;
  std::string trouble;

  void fade_to(Instant now);
  // Of one node in an hour, with `live_hours` of machines that still run. It begins at about one a day.
  [[nodiscard]] double reclaim_rate(double live_hours, Instant now) const;
};

// One machine's time, from its creation until it was gone.
struct Rental {
  std::string pool;
  std::string node;
  Instant from;
  Instant until;
  double price = 0;  // For an hour.
};

// A pool as it stands.
struct PoolStatus {
  std::string name;
  bool is_rented = false;
  bool spot = false;
  double price = 0;
  int min_nodes = 0;
  int max_nodes = 0;
  int starting = 0;
  int up = 0;
  int idle = 0;  // Of those.
  int stopping = 0;
  std::int64_t started = 0;
  std::int64_t reclaimed = 0;
  std::optional<double> reclaims_a_day;  // Of one node.
  double node_hours = 0;
  double bill = 0;
  std::string trouble;
  std::optional<Instant> retry_at;
};

// Work on machines that may be taken back.
struct Exposure {
  double reclaim_rate = 0;  // In an hour, of any of its nodes.
  Duration stretch{};       // For which it must go on unharmed to keep anything,
  Duration restart{};       // and what it waits after each loss.

  // From 0 to 1, the part of the time paid for that becomes work kept.
  [[nodiscard]] double efficiency() const;
};

[[nodiscard]] Result<> validate(const Pool& pool);

}  // namespace muster
