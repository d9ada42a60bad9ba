#include "control/workflows.h"

#include <utility>

namespace muster::control {
namespace {

template <class Record>
void take(std::set<std::string>& changed, const std::map<std::string, Record>& all,
          std::vector<std::shared_ptr<const Record>>& written, std::vector<std::string>& removed) {
  for (const std::string& name : std::exchange(changed, {})) {
    const auto found = all.find(name);
    found == all.end() ? removed.push_back(name)
                       : written.push_back(std::make_shared<const Record>(found->second));
  }
}

}  // namespace

void WorkflowBook::restore(const Workflows& saved) {
  for (const ServicePtr& service : saved.services) {
    services.emplace(service->name, *service);
    services_to_tend.insert(service->name);
  }
  for (const PipelinePtr& pipeline : saved.pipelines)
    pipelines.emplace(pipeline->id, PipelineRun{*pipeline, PipelineGraph::of(*pipeline->spec).value()});
  for (const CronSchedulePtr& schedule : saved.schedules) schedules.emplace(schedule->name(), *schedule);
}

void WorkflowBook::take_changes(Changes& changes) {
  take(changed_services, services, changes.workflows.services, changes.removed_services);
  take(changed_schedules, schedules, changes.workflows.schedules, changes.removed_schedules);
  for (const JobId id : std::exchange(changed_pipelines, {})) {
    changes.workflows.pipelines.push_back(std::make_shared<const Pipeline>(pipelines.at(id).record));
    if (new_pipelines.erase(id) > 0) changes.new_pipelines.push_back(changes.workflows.pipelines.back());
  }
}

}  // namespace muster::control
