#include "sim/replay.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/admission_rules.h"
#include "model/text.h"
#include "sim/federating.h"
#include "sim/stand_ins.h"

namespace muster::sim {
namespace {

// Somebody waits for the others, or they could not be stopped and begun again.
bool is_batch_work(const ScenarioJob& job) {
  return !job.was_there_before && job.spec.may_run_again() && job.spec.part_of.service.empty();
}

// Returns how many have.
std::int64_t opt_in(const api::OptIn& terms, Scenario& scenario) {
  const Policy policy(scenario.config);
  std::int64_t changed = 0;
  for (ScenarioJob& job : scenario.jobs) {
    if (!is_batch_work(job)) continue;
    JobSpec& spec = job.spec;
    const Queue& leaf = *policy.leaf_for(spec.queue, {.name = job.user, .groups = job.groups}).value();
    const std::optional<Duration> limit =
        spec.time || !spec.node_set.empty() ? spec.time : usual_time_in(leaf);
    const bool gets_deadline = terms.deadline && !spec.deadline && limit && limit <= terms.deadline;
    if (gets_deadline) {
      spec.deadline = terms.deadline;
      spec.time = limit;  // A peer may have no default.
    }
    const bool optimizes = terms.optimize != Optimize::kNone && spec.deadline;
    if (optimizes) spec.optimize = terms.optimize;
    spec.spot |= terms.spot;
    changed += terms.spot || gets_deadline || optimizes ? 1 : 0;
  }
  return changed;
}

void suppose(const api::OptIn& terms, Scenario& scenario, std::vector<std::string>& notes) {
  const Config& config = scenario.config;
  if (terms.spot || terms.deadline || terms.optimize != Optimize::kNone) {
    const std::int64_t changed = opt_in(terms, scenario);
    const char* hint =
        terms.deadline ? "; a job needs a time limit within the deadline" : "; give a deadline too";
    notes.push_back(fmt::format("{} of {} opt in{}", changed, counted(std::ssize(scenario.jobs), "job"),
                                changed == 0 && !terms.spot ? hint : ""));
  }
  if (terms.optimize == Optimize::kCost && config.power_price.fixed.empty() && config.pools.empty())
    notes.emplace_back("no price of power is known for the period, so nothing is deferred for it");
  if (terms.optimize == Optimize::kCarbon && config.carbon.fixed.empty())
    notes.emplace_back("no intensity of carbon is known for the period, so nothing is deferred for it");
  if (std::ranges::any_of(config.pools, &Pool::spot)) {
    notes.emplace_back("no spot machine is taken back, which `muster sim` can play");
  } else if (terms.spot) {
    notes.emplace_back("no pool is of spot machines");
  }
}

// A total that lacked a part would look like a saving.
void count_peer(Replay& replay, api::PeerShare share, const std::string& own_currency) {
  const auto add = [&](std::optional<double>& total, std::optional<double> part, std::string_view lack) {
    if (!total || share.jobs == 0) return;
    total = part ? std::optional(*total + *part) : std::nullopt;
    if (!part) replay.notes.push_back(fmt::format("{} has no {}, so there is no total", share.name, lack));
  };
  add(replay.tolls.carbon_kg, share.carbon_kg, "intensity of carbon");
  add(replay.tolls.cost, share.currency == own_currency ? share.cost : std::nullopt,
      "prices in this cluster's currency");
  replay.peers.push_back(std::move(share));
}

}  // namespace

Result<Replay> replay(const Past& past, const Policy& present, Supposition supposition,
                      const Progress& progress) {
  Replay replay;
  Scenario home = scenario_for(std::move(supposition.config), present, past.jobs, past.period, replay.notes);
  suppose(supposition.opt_in, home, replay.notes);
  std::vector<Scenario*> clusters{&home};
  for (Supposition::Peer& peer : supposition.peers) {
    peer.scenario.until = home.until;
    peer.scenario.wants_advice = false;
    clusters.push_back(&peer.scenario);
  }
  const Result<std::vector<Berth>> berths = route_jobs(clusters, "home:", progress);
  MUSTER_TRY(berths);

  std::vector<Schedule> schedules;
  for (const Scenario* cluster : clusters) {
    Result<Schedule> schedule = simulate(*cluster, progress);
    MUSTER_TRY(schedule);
    schedules.push_back(std::move(*schedule));
  }
  for (const auto& [cluster, index] : *berths)
    replay.fates.push_back({.job = std::move(schedules[cluster].jobs[index]), .is_at_a_peer = cluster != 0});
  replay.tolls = schedules.front().tolls;
  for (std::size_t at = 1; at < clusters.size(); ++at) {
    count_peer(replay,
               {.name = supposition.peers[at - 1].name,
                .jobs = std::ranges::count(*berths, at, &Berth::cluster),
                .cost = schedules[at].tolls_of_guests.cost,
                .currency = clusters[at]->config.prices.currency,
                .carbon_kg = schedules[at].tolls_of_guests.carbon_kg},
               home.config.prices.currency);
  }
  return replay;
}

}  // namespace muster::sim
