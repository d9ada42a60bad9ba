#include "server/replaying.h"

#include <fmt/core.h>

#include <set>

#include "control/spending.h"
#include "model/text.h"
#include "sim/declared_nodes.h"
#include "sim/scenario_files.h"
#include "sim/whatif.h"

namespace muster::server {
namespace {

constexpr std::size_t kReplayedJobs = 250'000;
constexpr std::size_t kJobsOfferedToPeers = 20'000;  // Each offer copies the clusters.

format::FileReader files_of(const api::WhatIfRequest& request) {
  return [&request](const std::string& name) -> Result<std::string> {
    if (request.files.contains(name)) return request.files.at(name);
    return fail(ErrorCode::kInvalid, in_quotes(name) + " is not among the `files` of the request");
  };
}

Result<> check(const api::WhatIfRequest& request) {
  if (request.peers.size() > limits::kPeers)
    return fail(ErrorCode::kTooLarge, fmt::format("a cluster may have up to {} peers", limits::kPeers));
  for (const std::string& peer : request.peers) {
    if (std::ranges::count(request.peers, peer) > 1)
      return fail(ErrorCode::kInvalid, fmt::format("the peer {} is named twice", in_quotes(peer)),
                  "for two alike, copy its file");
  }
  if (request.opt_in.deadline.value_or(1s) > 0s) return {};
  return fail(ErrorCode::kInvalid, "the deadline must be above 0",
              "it counts from each job's submission, like 24h");
}

Result<Config> config_for(const api::WhatIfRequest& request, const Present& present) {
  Result<Config> given =
      request.config.empty() ? present.config : format::load_config(request.config, files_of(request));
  MUSTER_TRY(given);
  Result<Config> whole = sim::with_all_nodes(std::move(*given), present.config, present.nodes);
  MUSTER_TRY(whole);
  MUSTER_TRY(sim::resize(*whole, request));
  return whole;
}

Result<std::vector<sim::Supposition::Peer>> peers_in(const api::WhatIfRequest& request, Instant since) {
  std::vector<sim::Supposition::Peer> peers;
  for (const std::string& file : request.peers) {
    Result<sim::Scenario> scenario = sim::load_scenario(file, files_of(request), since);
    MUSTER_TRY(scenario);
    const std::string& name = scenario->config.federation.name;
    peers.push_back({.name = name.empty() ? file : name, .scenario = std::move(*scenario)});
  }
  return peers;
}

// With those of the machines that are still there.
Result<std::vector<Rental>> rentals_in(sim::Period period, const Present& present, store::Store& store) {
  Result<std::vector<Rental>> rentals = store.rentals(period.since, period.until);
  MUSTER_TRY(rentals);
  std::set<std::pair<std::string, Instant>> over;  // One may have gone since the request.
  for (const Rental& rental : *rentals) over.emplace(rental.node, rental.from);
  for (const NodePtr& node : present.nodes) {
    const std::optional<Machine>& machine = node->machine;
    if (!machine || !machine->created || over.contains({node->name, *machine->created})) continue;
    rentals->push_back({.pool = machine->pool,
                        .node = node->name,
                        .from = *machine->created,
                        .until = period.until,
                        .price = std::ranges::find(present.config.pools, machine->pool, &Pool::name)->price});
  }
  return rentals;
}

// So that its budgets stand at the start of a replay as they would have.
Result<> carry_spending_over(Config& config, Instant since, const control::JobTable::Snapshot& live,
                             store::Store& store) {
  if (config.budgets.empty()) return {};
  control::SpendingBook book;
  const auto add = [&](const LedgerEntry& entry) -> Result<> {
    if (entry.kind != LedgerEntry::Kind::kHeld) return {};
    book.add(entry.queue, entry.user,
             {.gpu_type = entry.gpu_type,
              .pool = entry.pool,
              .gpus = {entry.micro_gpus / 1000},
              .cpus = entry.cpus},
             entry.start, std::min(entry.end, since), since);
    return {};
  };
  for (JobPtr job = live.next({}); job; job = live.next(job->id)) {
    if (job->live_attempt() == nullptr) continue;
    for (const LedgerEntry& entry : entries_of(*job, *job->live_attempt(), since)) MUSTER_TRY(add(entry));
  }
  MUSTER_TRY(store.read_ledger(std::min(term_start(Term::kYear, since), term_start(Term::kWeek, since)),
                               since, add));
  config.calendar_offset = since.time_since_epoch();
  config.past_spending = book.all(since);
  return {};
}

// A replay knows beforehand what the grid did, as far as that is on record.
Result<> carry_grid_over(Config& config, sim::Period period, store::Store& store) {
  for (const Optimize aim : {Optimize::kCarbon, Optimize::kCost}) {
    GridSource& source = config.source_of(aim);
    if (source.empty()) continue;
    const Result<Series> values = store.grid_values(aim, period.since, period.until + limits::kForecastAhead);
    MUSTER_TRY(values);
    if (!values->empty()) source.fixed = values->shifted(-period.since.time_since_epoch());
  }
  return {};
}

// The server's own file holds today's forecast, where the store has the period's values.
Result<> load_other_grids(Config& other, const Config& present, const api::WhatIfRequest& request,
                          Enquiry& enquiry) {
  for (const Optimize aim : {Optimize::kCarbon, Optimize::kCost}) {
    GridSource& source = other.source_of(aim);
    if (source.file.empty() || source.file == present.source_of(aim).file) continue;
    if (request.files.contains(source.file)) {
      MUSTER_TRY(sim::load_grid(source, aim, files_of(request), enquiry.period.since));
    } else {
      enquiry.notes.push_back(in_quotes(source.file) + " was not sent, so only values on record count");
    }
  }
  return {};
}

}  // namespace

Result<api::WhatIf> replay_history(const api::WhatIfRequest& request, const Present& present,
                                   Enquiry& enquiry, store::Store& store,
                                   const Reports::IsWanted& is_wanted) {
  MUSTER_TRY(check(request));
  // With a blank for the comma, a second peer is taken for the configuration.
  if (!request.peers.empty() && !request.config.empty())
    enquiry.notes.push_back(in_quotes(request.config) +
                            " is this cluster's other configuration, and no peer");
  Result<Config> same = config_for({}, present);
  MUSTER_TRY(same);
  Result<Config> other = config_for(request, present);
  MUSTER_TRY(other);
  enquiry.keeps_whole_jobs = true;
  enquiry.most_jobs = request.peers.empty() ? kReplayedJobs : kJobsOfferedToPeers;
  Result<std::vector<sim::PastJob>> jobs = read_past(enquiry, store, is_wanted);
  MUSTER_TRY(jobs);
  const sim::Period period = enquiry.period;
  Result<std::vector<sim::Supposition::Peer>> peers = peers_in(request, period.since);
  MUSTER_TRY(peers);
  Result<std::vector<Rental>> rentals = rentals_in(period, present, store);
  MUSTER_TRY(rentals);
  for (Config* config : {&*same, &*other}) {
    MUSTER_TRY(carry_spending_over(*config, period.since, enquiry.live, store));
    MUSTER_TRY(carry_grid_over(*config, period, store));
  }
  MUSTER_TRY(load_other_grids(*other, present.config, request, enquiry));
  return sim::what_if({.period = period,
                       .config = std::move(*same),
                       .jobs = std::move(*jobs),
                       .rentals = std::move(*rentals)},
                      {.config = std::move(*other), .opt_in = request.opt_in, .peers = std::move(*peers)},
                      [&](std::size_t, std::size_t) { return is_wanted(); });
}

}  // namespace muster::server
