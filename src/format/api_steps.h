#pragma once

#include "format/api_jobs.h"

// Steps, and the other requests about a job that runs.
namespace muster::api {

struct StartedStep {
  Step step;
  Job job;           // The step is in its last attempt.
  Duration grace{};  // The job's.
};

struct StepEnd {
  int step = 0;
  std::optional<int> attempt;
  TaskEnd end;
  bool finish_job = false;
};

struct StepCancel {
  int step = 0;
  std::optional<int> attempt;
  std::optional<Signal> signal;
  std::optional<Duration> grace;
};

struct StepAddress {
  int step = 0;
  int attempt = 0;
  int rank = 0;
};

struct SignalRequest {
  Signal signal = Signal::kTerminate;
  SignalTarget target = SignalTarget::kAll;
  std::optional<int> step;
};

struct RequeueRequest {
  bool hold = false;
};

struct CancelMany {
  std::vector<JobRef> jobs;
};
struct Refusals {
  std::vector<Error> errors;
};

}  // namespace muster::api

namespace muster::format {

[[nodiscard]] const Record& record_of(Tag<api::StartedStep>);
[[nodiscard]] const Record& record_of(Tag<api::StepEnd>);
[[nodiscard]] const Record& record_of(Tag<api::StepCancel>);
[[nodiscard]] const Record& record_of(Tag<api::StepAddress>);
[[nodiscard]] const Record& record_of(Tag<api::SignalRequest>);
[[nodiscard]] const Record& record_of(Tag<api::RequeueRequest>);
[[nodiscard]] const Record& record_of(Tag<api::CancelMany>);
[[nodiscard]] const Record& record_of(Tag<api::Refusals>);

}  // namespace muster::format
