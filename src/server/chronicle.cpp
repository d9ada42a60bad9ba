#include "server/chronicle.h"

#include <utility>

#include "os/clock.h"
#include "server/agents.h"
#include "server/engine.h"

namespace muster::server {
namespace {

// Where only models are named, their sum.
double gpus_in(const Quantities& amounts) {
  std::int64_t count = 0;
  for (const auto& [name, amount] : amounts) count += name.starts_with("gpus.") ? amount.count : 0;
  if (const auto all = amounts.find("gpus"); all != amounts.end()) count = all->second.count;
  return static_cast<double>(count) / Quantity::kOne;
}

bool is_blank(const api::HistoryPoint& point) { return point.used + point.guarantee + point.demand == 0; }

}  // namespace

Chronicle::Chronicle(net::Loop& loop, Engine& engine, const Agents& agents)
    : engine_(engine), agents_(agents), timer_(loop) {
  timer_.after(kEvery, [this] { tick(); });
}

std::map<std::string, api::HistoryPoint> Chronicle::sample() const {
  const Instant now = os::now();
  std::map<std::string, api::HistoryPoint> points;
  api::HistoryPoint& cluster = points[""] = {.at = now, .busy = agents_.busy_gpus()};
  for (const QueueStatus& queue : engine_.cluster().queues(now)) {
    const api::HistoryPoint& point = points[queue.name] = {.at = now,
                                                           .used = gpus_in(queue.used),
                                                           .guarantee = gpus_in(queue.guarantee),
                                                           .borrowed = gpus_in(queue.borrowed),
                                                           .demand = gpus_in(queue.demand)};
    if (!queue.parent.empty()) continue;
    using T = api::HistoryPoint;
    for (double T::* part : {&T::used, &T::guarantee, &T::borrowed, &T::demand}) cluster.*part += point.*part;
  }
  return points;
}

void Chronicle::tick() {
  const bool stores = ++ticks_ % (kStoredEvery / kEvery) == 0;
  const std::map<std::string, api::HistoryPoint> points = sample();
  std::erase_if(courses_, [&](const auto& entry) { return !points.contains(entry.first); });
  for (const auto& [queue, point] : points) {
    Course& course = courses_[queue];
    if (course.points.empty() || !is_blank(point) || !is_blank(course.points.back()))
      course.points.push_back(point);
    while (course.points.size() > 1 && course.points[1].at < point.at - 1h) course.points.pop_front();
    if (!stores || (std::exchange(course.is_stored_as_blank, is_blank(point)) && is_blank(point))) continue;
    engine_.batch().samples.push_back(
        {.queue = queue, .at = point.at, .json = format::to_json(point, format::JsonWriter::Style::kExact)});
  }
  timer_.after(kEvery, [this] { tick(); });
}

std::vector<api::HistoryPoint> Chronicle::recent(const std::string& queue) const {
  std::vector<api::HistoryPoint> points;
  if (const auto course = courses_.find(queue); course != courses_.end())
    points.assign(course->second.points.begin(), course->second.points.end());
  points.push_back(sample().at(queue));
  return points;
}

}  // namespace muster::server
