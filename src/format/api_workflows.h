#pragma once

#include <optional>
#include <string>
#include <vector>

#include "format/workflow_records.h"

// Services, pipelines, schedules and what else makes jobs useful, as the REST API shows them.
namespace muster::api {

enum class ReplicaState : std::uint8_t { kWaiting, kStarting, kReady, kUnready, kLeaving };
enum class ServiceState : std::uint8_t { kReady, kDegraded, kUpdating, kHalted, kDeleting };

struct Replica {
  JobId job{};
  int revision = 0;
  ReplicaState state = ReplicaState::kWaiting;
  std::string node;
  std::string endpoint;
  std::string remark;
};

struct Service {
  std::string name;
  std::string user;
  std::string queue;
  ServiceState state = ServiceState::kReady;
  int revision = 0;
  int wanted = 0;
  std::vector<std::string> endpoints;
  std::optional<double> load;
  std::string message;
  std::optional<Instant> retry_at;
  Instant created;
  std::vector<Replica> replicas;
};

struct ServiceList {
  std::vector<Service> services;
};

struct ScaleRequest {
  int replicas = 0;
};

struct TraefikQuery {
  std::string domain;
};

struct PipelineNode {
  std::string name;
  std::string label;
  JobId job{};
  JobState state = JobState::kPending;
  bool skipped = false;
  int runs = 0;
  // Positions in the list, all before its own.
  std::vector<int> after;
  std::vector<int> after_failure;
  std::vector<int> after_any;
  std::string remark;
};

struct Pipeline {
  JobId id{};
  std::string name;
  std::string user;
  JobState state = JobState::kPending;
  std::string schedule;
  Instant submit;
  std::optional<Instant> end;
  int size = 0;
  int completed = 0;
  int failed = 0;
  std::vector<PipelineNode> jobs;
};

struct PipelineList {
  std::vector<Pipeline> pipelines;
};

struct PipelineQuery {
  bool all = false;
  int limit = 100;
};

struct ScheduleRequest {
  Timing schedule;
  PipelineSpec pipeline;
};

struct Schedule {
  std::string name;
  std::string user;
  Timing timing;
  std::optional<Instant> next;
  std::optional<JobId> last_run;
  std::string remark;
};

struct ScheduleList {
  std::vector<Schedule> schedules;
};

struct Code {
  std::string digest;
};

struct PortAddress {
  std::optional<int> port;
  int rank = 0;
};

}  // namespace muster::api

namespace muster::format {

[[nodiscard]] Names names_of(Tag<api::ReplicaState>);
[[nodiscard]] Names names_of(Tag<api::ServiceState>);
[[nodiscard]] const Record& record_of(Tag<api::Service>);
[[nodiscard]] const Record& record_of(Tag<api::ServiceList>);
[[nodiscard]] const Record& record_of(Tag<api::ScaleRequest>);
[[nodiscard]] const Record& record_of(Tag<api::TraefikQuery>);
[[nodiscard]] const Record& record_of(Tag<api::Pipeline>);
[[nodiscard]] const Record& record_of(Tag<api::PipelineList>);
[[nodiscard]] const Record& record_of(Tag<api::PipelineQuery>);
[[nodiscard]] const Record& record_of(Tag<api::ScheduleRequest>);
[[nodiscard]] const Record& record_of(Tag<api::Schedule>);
[[nodiscard]] const Record& record_of(Tag<api::ScheduleList>);
[[nodiscard]] const Record& record_of(Tag<api::Code>);
[[nodiscard]] const Record& record_of(Tag<api::PortAddress>);

}  // namespace muster::format
