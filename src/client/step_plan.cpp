#include <algorithm>

#include "client/step_run.h"

namespace muster::client {

StepPlan plan_for(const api::StartedStep& step, TaskOrder order, int block) {
  const std::vector<StepPart>& parts = step.step.parts;
  StepPlan plan{.programs = std::vector<std::vector<protocol::StepProgram>>(parts.size())};
  int all = 0;
  for (const StepPart& part : parts) all += part.tasks;
  int next = 0;
  for (std::size_t at = 0; next < all; at = (at + 1) % parts.size()) {
    const std::vector<int> held = step.job.attempts.back().tasks[parts[at].rank].gpus.indices();
    std::vector<int> positions;
    for (int position = 0; position < std::ssize(held); ++position) {
      if (parts[at].gpus.contains(held[position])) positions.push_back(position);
    }
    const int left = parts[at].tasks - static_cast<int>(plan.programs[at].size());
    for (int count = order == TaskOrder::kBlock ? left : std::min(left, block); count > 0; --count)
      plan.programs[at].push_back({.task = next++, .gpus = positions, .takes_input = true});
  }
  return plan;
}

void divide_gpus(StepPlan& plan, std::int64_t gpus_each, std::int64_t tasks_each) {
  for (std::vector<protocol::StepProgram>& programs : plan.programs) {
    for (std::int64_t local = 0; protocol::StepProgram & program : programs) {
      const std::vector<int> all = std::exchange(program.gpus, {});
      const std::int64_t first = local++ / tasks_each * gpus_each;
      for (std::int64_t at = 0; at < std::min(gpus_each, std::ssize(all)); ++at)
        program.gpus.push_back(all[(first + at) % all.size()]);
    }
  }
}

void serve_pmix(StepPlan& plan, const api::StartedStep& step) {
  for (std::size_t at = 0; at < plan.programs.size(); ++at) {
    protocol::StepPeer& peer = plan.common.pmix.emplace_back();
    peer.node = step.job.attempts.back().tasks[step.step.parts[at].rank].node;
    for (const protocol::StepProgram& program : plan.programs[at]) peer.tasks.push_back(program.task);
  }
}

}  // namespace muster::client
