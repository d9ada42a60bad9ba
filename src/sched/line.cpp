#include "sched/line.h"

#include <algorithm>

#include "model/prefetch.h"

namespace muster::sched {
namespace {

bool is_empty(const Branch& branch) { return branch.jobs.empty() && branch.children.empty(); }

Branch& child_of(Branch& parent, const Branch::Key& key, const Account* account = nullptr, int priority = 0) {
  std::unique_ptr<Branch>& child = parent.owned[key];
  if (!child) child = std::make_unique<Branch>(&parent, key, account, priority);
  return *child;
}

// Of the queues below their guarantee, those go first whose next job would stay within it. They could evict
// the others' jobs, so it is no use starting those first.
int tier_of(const Account& queue, std::int64_t gpus_next) {
  if (!queue.below_guarantee) return 2;
  return gpus_next <= queue.gpus_still_due ? 0 : 1;
}

// Requires: it is not empty.
Rank rank_of(const Branch& branch) {
  if (!branch.jobs.empty()) {
    const Waiter& job = *branch.jobs.begin()->second;
    return {.is_last = job.is_last, .place = job.place, .first = job.id, .gpus = job.shape->gpus};
  }
  const Rank& front = branch.children.front().rank;
  if (branch.is_queue)
    return {.is_last = front.is_last,
            .tier = tier_of(*branch.account, front.gpus),
            .share = branch.account->share,
            .first = front.first,
            .gpus = front.gpus};
  return {.is_last = front.is_last,
          .tier = -branch.priority,
          .share = branch.account == nullptr ? 0 : branch.account->share,
          .place = front.place,
          .first = front.first,
          .gpus = front.gpus};
}

// Files it under its present rank, or destroys it if it is empty. Returns whether anything changed.
bool refile(Branch& branch) {
  std::vector<Branch::Child>& siblings = branch.parent->children;
  const auto place_of = [&](const Rank& rank) {
    return std::ranges::lower_bound(siblings, rank, {}, &Branch::Child::rank);
  };
  if (is_empty(branch)) {
    siblings.erase(place_of(branch.rank));
    if (branch.is_queue) branch.account->in_line = nullptr;
    branch.parent->owned.erase(Branch::Key(branch.key));
    return true;
  }
  const Rank rank = rank_of(branch);
  if (rank == branch.rank) return false;
  const auto to = place_of(rank);
  if (const Rank before = std::exchange(branch.rank, rank); before == Rank{}) {
    siblings.insert(to, {.rank = rank,
                         .branch = &branch,
                         .queue = branch.is_queue ? branch.account : nullptr,
                         .mark = branch.mark});
  } else {
    const auto from = place_of(before);
    from->rank = rank;
    from < to ? std::rotate(from, from + 1, to) : std::rotate(to, from, from + 1);
  }
  return true;
}

void refile_upwards(Branch* branch) {
  while (branch->parent != nullptr && refile(*std::exchange(branch, branch->parent))) {
  }
}

void visit_classes(const Branch& branch, const Line::OnClass& on_class) {
  if (!branch.jobs.empty()) on_class(*branch.jobs.begin()->second, branch.stands_for);
  for (const Branch::Child& child : branch.children) visit_classes(*child.branch, on_class);
}

void refile_beneath(Branch& branch) {
  for (const auto& [key, child] : branch.owned) {
    if (child->is_queue) refile_beneath(*child);
    refile(*child);
  }
}

// A search is about to go there.
void fetch(const Branch::Child& child) {
  constexpr std::size_t kWhatPlansRead = 256;
  if (child.mark >= 0) return;
  prefetch(child.branch);
  prefetch(child.queue, kWhatPlansRead);
}

}  // namespace

Branch& Line::branch_of(const Account& queue) {
  if (queue.parent == nullptr) queue.in_line = &root_;
  if (queue.in_line == nullptr) {
    queue.in_line = &child_of(branch_of(*queue.parent), {&queue, 0, nullptr, 0}, &queue);
    queue.in_line->is_queue = true;
  }
  return *queue.in_line;
}

void Line::add(Waiter& job) {
  const Path& path = *job.path;
  Branch* branch = &branch_of(path.leaf());
  prefetch(branch);
  const Account* user = path.leaf().queue->order() == Order::kFair ? path.user : nullptr;
  branch = &child_of(*branch, {user, job.priority, nullptr, job.is_last ? 1 : 0}, user, job.priority);
  // With the shape, the user and the length, all else that bears on whether a job can start.
  const std::int64_t rights =
      (std::int64_t{job.spec->priority} * 4) + (job.spec->is_preemptible() ? 2 : 0) + (job.start_by ? 1 : 0);
  // One with inputs stands in for no other, since each is fetched for by itself.
  const void* kin = job.shape->shape->has_inputs ? static_cast<const void*>(&*job.spec) : path.user;
  branch = &child_of(*branch, {job.shape, job.length.count(), kin, rights});

  prefetch(branch);
  branch->jobs.emplace_hint(branch->jobs.end(), std::pair(job.place, job.id), &job);
  branch->stands_for += job.stands_for;
  job.in_line = branch;
  ShapeClass::Length& length = job.shape->lengths[job.length];
  if (length.jobs++ == 0) {
    length.mark = std::ranges::min_element(sharers_) - sharers_.begin();
    ++sharers_.at(length.mark);
  }
  branch->mark = static_cast<int>(length.mark);
  refile_upwards(branch);
  for (Branch* holder = branch; holder != nullptr; holder = holder->parent) holder->marks.set(length.mark);
  for (Branch* above = branch->parent; above != nullptr; above = above->parent) above->passed_in = 0;
}

void Line::remove(Waiter& job) {
  Branch* branch = std::exchange(job.in_line, nullptr);
  branch->jobs.erase({job.place, job.id});
  branch->stands_for -= job.stands_for;
  if (const auto length = job.shape->lengths.find(job.length); --length->second.jobs == 0) {
    --sharers_.at(length->second.mark);
    job.shape->lengths.erase(length);
  }
  refile_upwards(branch);
}

void Line::rerank(const Path& path) {
  const Account* queue = &path.leaf();
  while (queue != nullptr && queue->in_line == nullptr) queue = queue->parent;
  if (queue == nullptr) return;
  Branch* branch = queue->in_line;
  for (auto lane = branch->owned.lower_bound({path.user, INT64_MIN, nullptr, 0});
       lane != branch->owned.end() && std::get<0>(lane->first) == path.user; ++lane) {
    refile(*lane->second);
  }
  for (; branch->parent != nullptr; branch = branch->parent) refile(*branch);
}

std::vector<const Waiter*> Line::heads_in(const Path& path, std::size_t most) {
  const Branch* branch = path.leaf().in_line;
  if (branch == nullptr) return {};
  std::vector<const Waiter*> heads;
  for (const Branch::Child& lane : branch->children) {
    for (const Branch::Child& each : lane.branch->children) {
      if (heads.size() == most) return heads;
      heads.push_back(each.branch->jobs.begin()->second);
    }
  }
  return heads;
}

void Line::for_each_class(const OnClass& on_class) const { visit_classes(root_, on_class); }

void Line::rerank_all() { refile_beneath(root_); }

Waiter* Line::first_in(Branch& branch, const Filter& filter, const Marks* wanted) {
  if (branch.passed_in == walk_) return nullptr;
  if (wanted == nullptr && filter.wanted_in && branch.jobs.empty() && branch.parent != nullptr) {
    wanted = branch.is_queue ? filter.wanted_in(*branch.account, -branch.children.front().rank.tier)
                             : filter.wanted_in(*branch.parent->account, branch.priority);
  }
  if (wanted != nullptr && (branch.marks & *wanted).none()) return nullptr;
  if (!branch.jobs.empty()) {
    if (Waiter* job = branch.jobs.begin()->second; filter.accepts(*job)) return job;
  } else if (!filter.enters || !branch.is_queue || filter.enters(*branch.account)) {
    Marks left;
    for (std::size_t next = 1; const auto& [rank, child, queue, mark] : branch.children) {
      if (next < branch.children.size()) fetch(branch.children[next++]);
      const bool is_unwanted = mark >= 0 && wanted != nullptr && !(*wanted)[mark];
      if (Waiter* job = is_unwanted ? nullptr : first_in(*child, filter, wanted)) return job;
      mark >= 0 ? left.set(mark) : left |= child->marks;
    }
    branch.marks = left;
  }
  branch.passed_in = walk_;
  return nullptr;
}

}  // namespace muster::sched
