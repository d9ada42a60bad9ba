#pragma once

#include <optional>
#include <string>
#include <vector>

#include "format/records.h"

// Pools, the grid and peer clusters, as the REST API shows them.
namespace muster::api {

struct PoolList {
  std::vector<PoolStatus> pools;
  std::string currency;
};

struct GridPoint {
  Instant from;
  Instant until;
  double value = 0;
};

struct GridOutlook {
  std::string source;
  std::string trouble;
  std::optional<Instant> good_until;
  std::vector<GridPoint> points;
};

struct Grid {
  std::optional<GridOutlook> carbon;
  std::optional<GridOutlook> power_price;
  std::string currency;
};

struct UndeliveredJob {
  std::string user;
  std::string name;
  Instant since;
  std::string trouble;
  bool is_refused = false;
};

struct Cluster {
  std::string name;
  bool is_this = false;
  std::string server;
  std::string trouble;
  std::vector<UndeliveredJob> undelivered;
};

struct ClusterList {
  std::vector<Cluster> clusters;
};

struct BidList {
  std::vector<Bid> bids;
};

}  // namespace muster::api

namespace muster::format {

[[nodiscard]] const Record& record_of(Tag<api::PoolList>);
[[nodiscard]] const Record& record_of(Tag<api::Grid>);
[[nodiscard]] const Record& record_of(Tag<api::UndeliveredJob>);
[[nodiscard]] const Record& record_of(Tag<api::Cluster>);
[[nodiscard]] const Record& record_of(Tag<api::ClusterList>);
[[nodiscard]] const Record& record_of(Tag<api::BidList>);

}  // namespace muster::format
