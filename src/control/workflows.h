#pragma once

#include <map>
#include <set>
#include <string>

#include "model/changes.h"
#include "model/cron_schedule.h"
#include "model/pipeline.h"
#include "model/service.h"

namespace muster::control {

struct PipelineRun {
  Pipeline record;
  PipelineGraph graph;
};

// The services, pipelines and schedules of a cluster, and which of them have changed.
struct WorkflowBook {
  std::map<std::string, Service> services;
  std::map<JobId, PipelineRun> pipelines;  // One that has ended stays until that is stored.
  std::map<std::string, CronSchedule> schedules;

  std::set<std::string> services_to_tend;

  // Since the last take_changes.
  std::set<std::string> changed_services;
  std::set<JobId> changed_pipelines;
  std::set<JobId> new_pipelines;
  std::set<std::string> changed_schedules;

  void restore(const Workflows& saved);
  void take_changes(Changes& changes);
  // After the job has started, has been told to stop, or has ended.
  void note_news_of(const Job& job) {
    if (!job.spec->part_of.service.empty()) services_to_tend.insert(job.spec->part_of.service);
  }
};

}  // namespace muster::control
