#include "sim/federating.h"

#include <algorithm>
#include <set>
#include <utility>

namespace muster::sim {
namespace {

// Their indices, in the order of their arrival.
std::vector<std::size_t> jobs_that_may_leave(const Scenario& home) {
  std::set<std::string_view> named;
  for (const Event& event : home.events) named.insert(event.job);
  for (const ScenarioJob& job : home.jobs) {
    named.insert(job.after.begin(), job.after.end());
    named.insert({job.near, job.apart_from});
  }
  named.erase("");
  std::vector<std::size_t> free;
  for (std::size_t index = 0; index < home.jobs.size(); ++index) {
    const ScenarioJob& job = home.jobs[index];
    const bool is_tied = job.stays_home || !job.after.empty() || !job.near.empty() || !job.apart_from.empty();
    if (!is_tied && !named.contains(job.spec.name) && job.submit <= home.until.value_or(job.submit))
      free.push_back(index);
  }
  std::ranges::sort(free, {}, [&](std::size_t index) { return std::pair(home.jobs[index].submit, index); });
  return free;
}

bool has_leaf(const std::vector<QueueConfig>& queues, const std::string& name) {
  return std::ranges::any_of(queues, [&](const QueueConfig& queue) {
    return queue.queues.empty() ? queue.name == name : has_leaf(queue.queues, name);
  });
}

ScenarioJob as_sent(ScenarioJob job, const Scenario& peer, const std::string& prefix) {
  job.spec.name.insert(0, prefix);
  job.is_guest = true;
  if (job.takes_any_queue && !has_leaf(peer.config.queues, job.spec.queue)) job.spec.queue.clear();
  return job;
}

// The position of the best. Requires: each has run until the job arrives.
std::size_t winner_among(std::span<Bidder> bidders, const JobSpec& spec) {
  std::vector<Bid> bids;
  for (Bidder& bidder : bidders) {
    bids.push_back(bid_of(std::to_string(bids.size()), bidder.outlook()));
    // None can start it sooner, and each question copies a cluster.
    if (spec.optimize == Optimize::kNone && bids.back().wait == 0s) break;
  }
  rank_bids(bids, spec);
  return std::stoul(bids.front().cluster);
}

// For each of the jobs, the position of its cluster.
Result<std::vector<std::size_t>> destinations_of(std::span<const std::size_t> jobs,
                                                 std::span<Scenario* const> clusters,
                                                 const std::string& prefix, const Progress& progress) {
  if (jobs.empty()) return {};
  const Scenario& home = *clusters.front();
  std::vector<Scenario> offered(clusters.size());
  std::vector<Bidder> bidders;
  for (std::size_t at = 0; at < clusters.size(); ++at) {
    offered[at] = *clusters[at];
    for (const std::size_t job : at == 0 ? std::span<const std::size_t>() : jobs)
      offered[at].jobs.push_back(as_sent(home.jobs[job], *clusters[at], prefix));
    MUSTER_TRY(bidders.emplace_back(offered[at]).begin());
  }
  std::vector<std::size_t> destinations(jobs.size());
  for (std::size_t turn = 0; turn < jobs.size(); ++turn) {
    for (std::size_t at = 0; at < bidders.size(); ++at)
      bidders[at].run_until_arrival_of(at == 0 ? jobs[turn] : clusters[at]->jobs.size() + turn);
    destinations[turn] = winner_among(bidders, home.jobs[jobs[turn]].spec);
    for (std::size_t at = 0; at < bidders.size(); ++at) bidders[at].settle(at == destinations[turn]);
    if (progress && !progress(turn, jobs.size()))
      return fail(ErrorCode::kUnavailable, "the simulation was given up");
  }
  return destinations;
}

}  // namespace

Bid bid_of(std::string cluster, const Result<api::Job>& outlook) {
  if (!outlook) return {.cluster = std::move(cluster), .refusal = outlook.error()};
  const std::optional<Instant> start = outlook->estimated_start ? outlook->estimated_start : outlook->start;
  return {.cluster = std::move(cluster),
          .wait = start ? std::optional(std::max<Duration>(*start - outlook->submit, 0s)) : std::nullopt,
          .cost = outlook->estimated_cost,
          .currency = outlook->currency,
          .carbon_kg = outlook->estimated_carbon_kg};
}

Result<std::vector<Berth>> route_jobs(std::span<Scenario* const> clusters, const std::string& prefix,
                                      const Progress& progress) {
  Scenario& home = *clusters.front();
  const std::vector<std::size_t> jobs =
      clusters.size() > 1 ? jobs_that_may_leave(home) : std::vector<std::size_t>();
  const Result<std::vector<std::size_t>> destinations = destinations_of(jobs, clusters, prefix, progress);
  MUSTER_TRY(destinations);

  std::vector<Berth> berths(home.jobs.size());
  for (std::size_t turn = 0; turn < jobs.size(); ++turn) berths[jobs[turn]].cluster = (*destinations)[turn];
  for (std::size_t index = 0; ScenarioJob & job : std::exchange(home.jobs, {})) {
    Berth& berth = berths[index++];
    Scenario& taker = *clusters[berth.cluster];
    berth.index = taker.jobs.size();
    taker.jobs.push_back(berth.cluster == 0 ? std::move(job) : as_sent(std::move(job), taker, prefix));
  }
  return berths;
}

}  // namespace muster::sim
