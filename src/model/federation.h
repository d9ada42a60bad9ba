#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/error.h"
#include "model/job_spec.h"

// Clusters that take each other's jobs. Each keeps its own rules.
namespace muster {

// In the place of a cluster's name.
inline constexpr std::string_view kBestCluster = "auto";
inline constexpr std::string_view kEveryCluster = "all";

struct PeerCluster {
  std::string name;
  std::string server;
  std::string token;  // Which that cluster has made for this one.
};

// For whom another cluster may act here.
struct PeerTrust {
  std::string cluster;
  std::vector<std::string> users;               // Under the same name. `*` is every ordinary one.
  std::map<std::string, std::string> accounts;  // Under another.
};

struct Federation {
  std::string name;
  std::vector<PeerCluster> peers;
  std::vector<PeerTrust> trust;
  Duration timeout = 5s;  // For a peer's answer.

  // Null if there is none.
  [[nodiscard]] const PeerCluster* find_peer(std::string_view peer) const;
};

// What a cluster says would become of a job.
struct Bid {
  std::string cluster;
  std::optional<Error> refusal;
  std::optional<Duration> wait;  // By its own clock, which may differ from ours.
  std::optional<double> cost;
  std::string currency;
  std::optional<double> carbon_kg;
};

// The best first, and refusals last. That is the earliest start; or, if the job optimizes, of those that meet
// its deadline the cleanest or the cheapest. Ties keep their order, and costs count only in the first's
// currency.
void rank_bids(std::span<Bid> bids, const JobSpec& spec);

// It names jobs or files that only its own cluster has.
[[nodiscard]] bool is_tied_to_its_cluster(const JobSpec& spec);

// A job that has been given to a peer. It is on record before it leaves, and is sent until that peer answers.
struct Dispatch {
  User owner;
  std::string key;  // The submission's, which makes a repeat harmless.
  std::string cluster;
  Instant made;
  std::optional<JobSpec> spec;  // Until it is settled,
  std::optional<JobId> job;     // with one of these two.
  std::optional<Error> refusal;

  [[nodiscard]] bool is_settled() const { return job || refusal; }
};

[[nodiscard]] Result<> validate(const Federation& federation);

}  // namespace muster
