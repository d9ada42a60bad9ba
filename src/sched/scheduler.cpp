#include "sched/scheduler.h"

#include <utility>

#include "sched/best_fit.h"

namespace muster::sched {

void Scheduler::set_node(const std::string& name, const NodeKind& kind, GpuSet usable,
                         std::optional<Absence> absence) {
  nodes_.set(name, kind, usable, std::move(absence));
  nodes_changed_ = true;
}

void Scheduler::remove_node(const std::string& name) {
  nodes_.remove(name);
  nodes_changed_ = true;
}

void Scheduler::enqueue(JobId job, const Shape& shape) {
  const auto waiting = classes_.try_emplace(shape).first;
  std::set<JobId>& jobs = waiting->second.jobs;
  const bool goes_first = jobs.empty() || job < *jobs.begin();
  if (goes_first && !jobs.empty()) leave_lines(waiting);
  jobs.insert(job);
  if (goes_first) join_lines(waiting);
}

void Scheduler::withdraw(JobId job, const Shape& shape) {
  if (const auto waiting = classes_.find(shape); waiting != classes_.end()) remove(waiting, job);
}

std::optional<Start> Scheduler::try_next() {
  if (std::exchange(nodes_changed_, false)) adapt_to_nodes();
  const auto next = take_earliest_stirred();
  if (!next) return std::nullopt;

  const Shape& shape = (*next)->first;
  const JobId job = *(*next)->second.jobs.begin();
  if (const Fit fit = best_fit(supply(), shape, Horizon::kNow, job); fit.whole()) {
    Start start{.job = job, .tasks = nodes_.resolve(fit.picks)};
    hold(start.tasks);
    remove(*next, job);
    return start;
  }
  if (!best_fit(supply(), shape, Horizon::kOnceIdle).whole()) {
    leave_lines(*next);
    out_of_line_.emplace(job, *next);
  }
  return std::nullopt;
}

void Scheduler::hold(std::span<const Task> tasks) {
  for (const Task& task : tasks) nodes_.hold(task);
}

void Scheduler::release(std::span<const Task> tasks) {
  for (const Task& task : tasks) stirred_.insert(nodes_.release(task));
}

void Scheduler::join_lines(Class waiting) {
  const JobId first = *waiting->second.jobs.begin();
  for (KindIndex kind = 0; kind < lines_.size(); ++kind) {
    if (!can_use(supply()[kind].kind, waiting->first)) continue;
    waiting->second.lines.push_back(kind);
    lines_[kind].emplace(first, waiting);
    front_changed(kind);
  }
  if (waiting->second.lines.empty()) out_of_line_.emplace(first, waiting);
}

void Scheduler::leave_lines(Class waiting) {
  const JobId first = *waiting->second.jobs.begin();
  out_of_line_.erase(first);
  for (const KindIndex kind : waiting->second.lines) {
    lines_[kind].erase(first);
    front_changed(kind);
  }
  waiting->second.lines.clear();
}

void Scheduler::front_changed(KindIndex kind) {
  const auto front = lines_[kind].empty() ? std::nullopt : std::optional(lines_[kind].begin()->first);
  if (front == supply()[kind].first_in_line) return;
  nodes_.set_first_in_line(kind, front);
  stirred_.insert(kind);
}

void Scheduler::remove(Class waiting, JobId job) {
  std::set<JobId>& jobs = waiting->second.jobs;
  const bool was_first = *jobs.begin() == job;
  if (was_first) leave_lines(waiting);
  jobs.erase(job);
  if (jobs.empty()) {
    classes_.erase(waiting);
  } else if (was_first) {
    join_lines(waiting);
  }
}

// Done once for any number of changes, since nodes come and go by the thousand when a server restarts.
void Scheduler::adapt_to_nodes() {
  std::vector<Class> rejoining;
  if (lines_.size() < supply().size()) {
    lines_.resize(supply().size());
    for (auto waiting = classes_.begin(); waiting != classes_.end(); ++waiting) rejoining.push_back(waiting);
  } else {
    for (const auto& [first, waiting] : out_of_line_) {
      if (best_fit(supply(), waiting->first, Horizon::kOnceIdle).whole()) rejoining.push_back(waiting);
    }
  }
  for (const Class waiting : rejoining) {
    leave_lines(waiting);
    join_lines(waiting);
  }
  for (KindIndex kind = 0; kind < lines_.size(); ++kind) stirred_.insert(kind);
}

std::optional<Scheduler::Class> Scheduler::take_earliest_stirred() {
  std::erase_if(stirred_, [&](KindIndex kind) { return lines_[kind].empty(); });
  const std::pair<const JobId, Class>* earliest = nullptr;
  for (const KindIndex kind : stirred_) {
    const auto& front = *lines_[kind].begin();
    if (earliest == nullptr || front.first < earliest->first) earliest = &front;
  }
  if (earliest == nullptr) return std::nullopt;
  std::erase_if(stirred_, [&](KindIndex kind) { return lines_[kind].begin()->first == earliest->first; });
  return earliest->second;
}

}  // namespace muster::sched
