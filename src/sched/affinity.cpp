#include "sched/affinity.h"

#include <algorithm>

namespace muster::sched {
namespace {

using Ties = std::map<JobId, std::set<JobId>>;

void untie(Ties& ties, JobId from, JobId job) {
  const auto entry = ties.find(from);
  if (entry != ties.end() && entry->second.erase(job) > 0 && entry->second.empty()) ties.erase(entry);
}

// The job's nodes, with all others of their domains if that is a level.
void add_surroundings(Board& board, JobId job, const std::string& level_name,
                      std::vector<std::string>& names) {
  const auto running = board.running.find(job);
  if (running == board.running.end()) return;
  const Topology& topology = board.nodes.topology();
  const std::optional<int> level = topology.level_named(level_name);
  std::set<int> domains;
  for (const NodeSlot* node : running->second.nodes) {
    names.push_back(node->name);
    if (!level || !domains.insert(node->place[*level]).second) continue;
    for (const int number : topology[node->place[*level]].nodes) names.push_back(board.nodes[number].name);
  }
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
}

void add_bonds(Board& board, const JobSpec& spec, Shape& shape) {
  std::span<const Pod> rest = spec.pods.members;
  for (std::size_t at = 0; at < spec.groups.size(); ++at) {
    GroupShape& group = shape.groups[at];
    const std::span<const Pod> own = rest.first(group.nodes);
    rest = rest.subspan(own.size());
    group.bonds = board.nodes.census().shunning(own);
    for (const Tie& tie : spec.groups[at].pod_rules.ties) {
      // A gang starts at once, so any of its pods can be the one to be near.
      const std::span<const Pod> peers = tie.kind == Tie::Kind::kNear ? spec.pods.members : own;

      group.bonds.push_back({.tie = tie, .matches_itself = is_about_any(tie, peers)});
    }
  }
}

// Returns whether any has changed.
bool update_shapes(Board& board, const std::set<JobId>& jobs) {
  bool changed = false;
  for (const JobId id : jobs) {
    const auto waiter = board.waiting.find(id);
    if (waiter == board.waiting.end()) continue;
    Shape shape = *waiter->second.shape->shape;
    add_affinity(board, id, *waiter->second.spec, shape);
    if (shape == *waiter->second.shape->shape) continue;
    reshape(board, waiter->second, std::move(shape));
    changed = true;
  }
  return changed;
}

}  // namespace

std::vector<JobId> jobs_tied_to(const Board& board, JobId job, const JobSpec& spec) {
  std::vector<JobId> others;
  if (spec.near) others.push_back(*spec.near);
  if (spec.apart_from && board.running.contains(*spec.apart_from)) others.push_back(*spec.apart_from);
  if (const auto shunning = board.shunned_by.find(job); shunning != board.shunned_by.end())
    others.insert(others.end(), shunning->second.begin(), shunning->second.end());
  return others;
}

void add_affinity(Board& board, JobId job, const JobSpec& spec, Shape& shape) {
  if (spec.is_of_pods()) add_bonds(board, spec, shape);
  NodeFilter& filter = shape.affinity = {};
  for (const JobId other : jobs_tied_to(board, job, spec)) {
    const bool is_own_wish = other == spec.near || other == spec.apart_from;
    add_surroundings(board, other, (is_own_wish ? spec : *board.running.at(other).spec).affinity_level,
                     other == spec.near ? filter.only.emplace() : filter.except);
  }
}

void follow(Board& board, JobId job, const JobSpec& spec) {
  for (const std::optional<JobId>& other : {spec.near, spec.apart_from}) {
    if (other) board.followers[*other].insert(job);
  }
}

void unfollow(Board& board, JobId job, const JobSpec& spec) {
  for (const std::optional<JobId>& other : {spec.near, spec.apart_from}) {
    if (other) untie(board.followers, *other, job);
  }
}

bool tell_followers(Board& board, JobId job, const JobSpec& spec) {
  std::set<JobId> concerned;
  if (const auto followers = board.followers.find(job); followers != board.followers.end())
    concerned = followers->second;
  if (spec.apart_from) {
    concerned.insert(*spec.apart_from);
    untie(board.shunned_by, *spec.apart_from, job);
    if (board.running.contains(job)) board.shunned_by[*spec.apart_from].insert(job);
  }
  return update_shapes(board, concerned);
}

bool follow_pods(Board& board) {
  const std::size_t freed = board.freed.size();
  board.nodes.follow_pods(board.freed);
  std::set<JobId> concerned;
  for (const Tie& tie : board.nodes.census().take_new_ties()) {
    for (const auto& [id, job] : board.waiting) {
      if (is_about_any(tie, job.spec->pods.members)) concerned.insert(id);
    }
  }
  return update_shapes(board, concerned) || board.freed.size() > freed;
}

void note_new_domains(Board& board) {
  std::set<JobId> concerned;
  for (const auto& [job, followers] : board.followers) concerned.insert(followers.begin(), followers.end());
  for (const auto& [job, shunning] : board.shunned_by) concerned.insert(job);
  update_shapes(board, concerned);
}

}  // namespace muster::sched
