#include "server/atlas.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "os/clock.h"
#include "server/engine.h"

namespace muster::server {
namespace {

std::string note_on(const Node& node) {
  if (node.drain && !node.drain->reason.empty()) return node.drain->reason;
  const std::vector<FailedCheck>& failing = node.report.health.failing;
  return failing.empty() ? "" : "it fails the check " + failing.front().name;
}

}  // namespace

void Atlas::begin(const Engine& engine, const Meter&) {
  map_ = {.at = os::now(), .levels = engine.cluster().levels()};
  for (const Queue& queue : engine.cluster().policy().queues()) {
    if (queue.is_leaf()) std::ignore = position_of(queue.name());
  }
}

int Atlas::position_of(const std::string& queue) {
  const auto [entry, is_new] = positions_.try_emplace(queue, static_cast<int>(map_.queues.size()));
  if (is_new) map_.queues.push_back(queue);
  return entry->second;
}

void Atlas::add_node(const control::Cluster& cluster, const control::NodeStatus& status,
                     std::span<const GpuReading> readings) {
  const Node& node = *status.node;
  const std::vector<int> unknown(node.hardware.gpus.count, -1);
  api::MapNode view{.name = node.name,
                    .state = api::state_of(node, !status.tasks.empty()),
                    .gpu_type = node.hardware.gpu_type,
                    .queue = unknown,
                    .load = unknown,
                    .failed = node.report.health.gpus_at_least(GpuGrade::kFailed),
                    .note = note_on(node)};
  for (const std::string& level : map_.levels) {
    const auto label = node.labels.find(level);
    view.domains.push_back(label == node.labels.end() ? "" : label->second);
  }
  for (const TaskId& id : status.tasks | std::views::reverse) {
    const Job& job = *cluster.find(id.job);
    const int queue = position_of(job.spec->queue);
    for (const int index : job.find_task(id)->gpus.indices()) {
      if (index < std::ssize(unknown)) view.queue[index] = queue;
    }
  }
  for (int index = 0; const GpuCard& card : node.hardware.cards.get() | std::views::take(unknown.size())) {
    const auto reading = std::ranges::find(readings, card.uuid, &GpuReading::uuid);
    if (reading != readings.end()) view.load[index] = reading->utilization.value_or(-1);
    if (!card.fault.empty()) view.failed.insert(index);
    ++index;
  }
  view.degrading = node.ailing_gpus - view.failed;
  map_.nodes.push_back(std::move(view));
}

void Atlas::finish(const control::JobTable::Snapshot&) {
  json_ = format::to_json(std::exchange(map_, {}), format::JsonWriter::Style::kPublic);
}

}  // namespace muster::server
