#include "control/gpu_load.h"

#include <algorithm>
#include <cmath>

#include "sched/amounts.h"

namespace muster::control {

FullTimes::FullTimes(std::vector<Span> spans) {
  std::ranges::sort(spans, {}, &Span::from);
  for (const Span& span : spans) {
    if (spans_.empty() || spans_.back().until < span.from) spans_.push_back(span);
    spans_.back().until = std::max(spans_.back().until, span.until);
  }
}

bool FullTimes::has_room(Instant start, Duration length) const {
  const auto next = std::ranges::upper_bound(spans_, start, {}, &Span::until);
  return next == spans_.end() || next->from >= start + length;
}

Instant FullTimes::first_room(Instant from) const {
  const auto next = std::ranges::upper_bound(spans_, from, {}, &Span::until);
  return next != spans_.end() && next->from <= from ? next->until : from;
}

GpuLoad::GpuLoad(const Policy& policy, MilliGpus capacity, Instant now)
    : policy_(&policy), capacity_(capacity), now_(now) {}

std::vector<GpuLoad::Bound> GpuLoad::bounds_of(const Job& job) const {
  std::vector<Bound> bounds{{.most = capacity_}};
  for (const Queue* queue = policy_->find_queue(job.spec->queue); queue != nullptr; queue = queue->parent) {
    if (const auto limit = queue->config->limit.find("gpus"); limit != queue->config->limit.end())
      bounds.push_back({.queue = queue, .most = MilliGpus{limit->second.count}});
  }
  return bounds;
}

void GpuLoad::add(const Job& job, Instant from, const Block& block) {
  for (const Bound& bound : bounds_of(job)) {
    Tally& tally = tallies_[bound.queue];
    tally.most = bound.most;
    for (const auto& [at, change] : {std::pair(from, block.gpus.count),
                                     std::pair(sched::later(from, block.length), -block.gpus.count)}) {
      tally.changes[at] += change;
      if (tally.changes[at] == 0) tally.changes.erase(at);
    }
    if (from == now_) tally.backlog += static_cast<double>(block.gpus.count) * hours(block.length);
  }
}

void GpuLoad::remove(const Job& job, Instant from, const Block& block) {
  add(job, from, {.gpus = MilliGpus{-block.gpus.count}, .length = block.length});
}

MilliGpus GpuLoad::room_for(const Job& job) const {
  return std::ranges::min(bounds_of(job), {}, &Bound::most).most;
}

bool GpuLoad::Tally::is_over(Instant now) const {
  const auto first = changes.find(now);
  return first != changes.end() && first->second > most.count;
}

void GpuLoad::Tally::add_full_spans(MilliGpus gpus, Instant now, Instant horizon,
                                    std::vector<FullTimes::Span>& spans) const {
  if (is_over(now)) {
    const double busy_hours = std::min(backlog / static_cast<double>(most.count), hours(horizon - now));
    spans.push_back({.from = now, .until = now + Duration(std::llround(busy_hours / hours(1ms)))});
  }
  std::int64_t level = gpus.count;
  for (auto change = changes.begin(); change != changes.end() && change->first < horizon; ++change) {
    level += change->second;
    if (level > most.count) spans.push_back({.from = change->first, .until = std::next(change)->first});
  }
}

FullTimes GpuLoad::too_full_for(const Job& job, MilliGpus gpus, Instant horizon) const {
  if (gpus == MilliGpus{0}) return FullTimes({});
  if (gpus > room_for(job)) return FullTimes({{.from = now_, .until = horizon}});
  std::vector<FullTimes::Span> spans;
  for (const Bound& bound : bounds_of(job)) {
    if (const auto tally = tallies_.find(bound.queue); tally != tallies_.end())
      tally->second.add_full_spans(gpus, now_, horizon, spans);
  }
  return FullTimes(std::move(spans));
}

bool GpuLoad::has_backlog() const {
  return std::ranges::any_of(tallies_, [this](const auto& each) { return each.second.is_over(now_); });
}

std::int64_t GpuLoad::size() const {
  std::int64_t size = 0;
  for (const auto& [queue, tally] : tallies_) size += std::ssize(tally.changes);
  return size;
}

}  // namespace muster::control
