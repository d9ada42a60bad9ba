#include "sched/inputs.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "sched/elastic.h"
#include "sched/preemption.h"
#include "sched/quota.h"
#include "sched/reservation.h"
#include "sched/variant.h"

namespace muster::sched {
namespace {

constexpr std::int64_t kElementsAtOnce = 256;

std::vector<std::string> keys_of(const Waiter& job) {
  std::vector<std::string> keys;
  for (const auto& [name, source] : job.spec->staging.inputs)
    keys.push_back(fmt::format("{}/{}", std::to_underlying(job.uid), cache_key(source)));
  return keys;
}

// Lists of nodes that have its inputs: those with the most, then also those with fewer. O(nodes with a
// cache).
std::vector<std::vector<std::string>> holders_for(const Board& board, const Waiter& job) {
  const std::vector<std::string> keys = keys_of(job);
  std::map<std::int64_t, std::vector<std::string>, std::greater<>> by_count;
  for (const auto& [node, cached] : board.cached) {
    std::int64_t count = 0;
    for (const std::string& key : keys) count += cached.contains(key) ? 1 : 0;
    if (count > 0) by_count[count].push_back(node);
  }
  std::vector<std::vector<std::string>> lists;
  for (auto& [count, nodes] : by_count) {
    if (!lists.empty()) nodes.insert(nodes.end(), lists.back().begin(), lists.back().end());
    lists.push_back(std::move(nodes));
  }
  return lists;
}

std::optional<std::vector<Spot>> free_room(Board& board, const Variant& job,
                                           std::span<const std::vector<std::string>> holders) {
  const Viewpoint view{.job = *job, .now = board.now, .fetching = true};
  if (const JobSpec& spec = *view.job.spec; spec.is_elastic()) {
    if (auto spots = largest_room(board, view, *spec.groups[0].min_nodes, *spec.groups[0].nodes))
      return spots;
  }
  for (const std::vector<std::string>& nodes : holders) {
    if (std::optional<std::vector<Spot>> spots = room_among(board, view, nodes)) return spots;
  }
  return job.room(view);
}

// For the job, and for the elements of its array that come next.
std::vector<Spot> intend_free_room(Board& board, const Variant& job, Fetches& fetches) {
  if (!job.fits({.job = *job, .now = board.now, .fetching = true})) return {};
  const std::vector<std::vector<std::string>> holders = holders_for(board, *job);
  std::vector<Spot> all;
  for (std::int64_t left = std::min<std::int64_t>((*job).stands_for, kElementsAtOnce); left > 0; --left) {
    const std::optional<std::vector<Spot>> spots = free_room(board, job, holders);
    if (!spots) break;
    for (const Spot& spot : *spots) {
      spot.node->holds.push_back({.turn = Hold::kLastTurn,
                                  .job = (*job).submission,
                                  .use = spot.use(),
                                  .from = board.now,
                                  .until = kSomeDay});
      fetches.intended.push_back(all.emplace_back(spot).node);
    }
  }
  return all;
}

void drop_intentions(JobId submission, Fetches& fetches) {
  for (NodeSlot* node : std::exchange(fetches.intended, {}))
    std::erase_if(node->holds,
                  [&](const Hold& hold) { return hold.turn == Hold::kLastTurn && hold.job == submission; });
}

std::vector<Spot> future_room(Board& board, const Waiter& job, const Waiter& anywhere, Prospects prospects) {
  if (prospects.by_evicting && (awaits_inputs(job) || !plan_eviction(board, job))) {
    if (std::optional<Eviction> plan = plan_eviction(board, anywhere)) return std::move(plan->claim.spots);
  }
  if (!prospects.by_waiting) return {};
  const Allowance allowance(board, {.job = anywhere, .now = board.now});
  if (allowance.shortage()) return {};
  return plan_reservation(board, anywhere, allowance.offers()).value_or(Promise{}).spots;
}

}  // namespace

void add_inputs(const Board& board, JobId submission, const JobSpec& spec, Shape& shape) {
  shape.has_inputs = board.stages_inputs && !spec.staging.inputs.empty();
  shape.only_on.reset();
  const auto fetches = shape.has_inputs ? board.fetches.find(submission) : board.fetches.end();
  if (fetches != board.fetches.end() && !fetches->second.done.empty())
    shape.only_on.emplace(fetches->second.done.begin(), fetches->second.done.end());
}

bool is_fetching(const Board& board, JobId submission) {
  const auto fetches = board.fetches.find(submission);
  return fetches != board.fetches.end() && !fetches->second.under_way.empty();
}

bool has_room_in_view(const Board& board, const Waiter& job) {
  const auto fetches =
      job.shape->shape->has_inputs ? board.fetches.find(job.submission) : board.fetches.end();
  return fetches != board.fetches.end() && !fetches->second.intended.empty();
}

Shape wherever_inputs_could_go(const Board& board, const Waiter& job) {
  Shape shape = *job.shape->shape;
  shape.only_on.reset();
  if (const auto fetches = board.fetches.find(job.submission); fetches != board.fetches.end()) {
    std::vector<std::string>& except = shape.affinity.except;
    except.insert(except.end(), fetches->second.failed.begin(), fetches->second.failed.end());
    std::ranges::sort(except);
  }
  return shape;
}

std::optional<Stage> try_stage(Board& board, const Waiter& job, Prospects prospects) {
  if (is_fetching(board, job.submission)) return std::nullopt;
  const Variant anywhere(board, job, wherever_inputs_could_go(board, job));
  Fetches& fetches = board.fetches[job.submission];
  std::vector<Spot> spots = intend_free_room(board, anywhere, fetches);
  if (spots.empty()) spots = future_room(board, job, *anywhere, prospects);
  std::optional<Stage> stage = stage_at(board, job, spots);
  if (!stage) drop_intentions(job.submission, fetches);
  return stage;
}

std::optional<Stage> stage_at(Board& board, const Waiter& job, std::span<const Spot> spots) {
  Fetches& fetches = board.fetches[job.submission];
  const std::vector<std::string> keys = keys_of(job);
  Stage stage{.submission = job.submission};
  for (const Spot& spot : spots) {
    const std::string& node = spot.node->name;
    if (fetches.done.contains(node) || !fetches.under_way.insert(node).second) continue;
    stage.nodes.push_back(node);
    board.cached[node].insert(keys.begin(), keys.end());  // So that the next job with these follows it.
  }
  return stage.nodes.empty() ? std::nullopt : std::optional(std::move(stage));
}

void end_fetch(Board& board, JobId submission, const std::string& node, FetchResult result) {
  Fetches& fetches = board.fetches[submission];
  fetches.under_way.erase(node);
  if (result == FetchResult::kDone) fetches.done.insert(node);
  if (result == FetchResult::kFailed) fetches.failed.insert(node);
  if (fetches.under_way.empty()) drop_intentions(submission, fetches);
}

void forget_fetches(Board& board, JobId submission) {
  if (auto entry = board.fetches.extract(submission)) drop_intentions(submission, entry.mapped());
}

void follow_inputs(Board& board, Waiter& job) {
  // A gang waits for all its nodes, while each is of use to an array.
  if (is_fetching(board, job.submission) && !job.spec->array) return;
  Shape shape = *job.shape->shape;
  add_inputs(board, job.submission, *job.spec, shape);
  if (shape != *job.shape->shape) reshape(board, job, std::move(shape));
}

}  // namespace muster::sched
