#include "format/api_steps.h"

namespace muster::format {

const Record& record_of(Tag<api::StartedStep>) {
  using T = api::StartedStep;
  static const Record kRecord{
      "StartedStep",
      {field<&T::step>("step"), field<&T::job>("job"),
       field<&T::grace>("grace", "How long its tasks are to have between a stop signal and the kill")}};
  return kRecord;
}

const Record& record_of(Tag<api::StepEnd>) {
  using T = api::StepEnd;
  static const Record kRecord{
      "StepEnd",
      {field<&T::step>("step").as_required(), field<&T::attempt>("attempt", "Default: the latest"),
       field<&T::end>("end", "Of the task whose status stands for the step"),
       field<&T::finish_job>("finish_job", "Then do as finishJob does, with the same status")}};
  return kRecord;
}

const Record& record_of(Tag<api::StepCancel>) {
  using T = api::StepCancel;
  static const Record kRecord{
      "StepCancel",
      {field<&T::step>("step").as_required(), field<&T::attempt>("attempt", "Default: the latest"),
       field<&T::signal>("signal", "Instead of the job's stop signal"),
       field<&T::grace>("grace", "Instead of the job's grace")}};
  return kRecord;
}

const Record& record_of(Tag<api::StepAddress>) {
  using T = api::StepAddress;
  static const Record kRecord{
      "StepAddress",
      {field<&T::step>("step").as_required(), field<&T::attempt>("attempt").as_required(),
       field<&T::rank>("rank", "Of the job")}};
  return kRecord;
}

const Record& record_of(Tag<api::SignalRequest>) {
  using T = api::SignalRequest;
  static const Record kRecord{
      "SignalRequest",
      {field<&T::signal>("signal", "Such as USR1").as_required(),
       field<&T::target>("target", "all processes, the job's own program, or the tasks of its steps"),
       field<&T::step>("step", "Only the tasks of this step")}};
  return kRecord;
}

const Record& record_of(Tag<api::RequeueRequest>) {
  static const Record kRecord{"RequeueRequest",
                              {field<&api::RequeueRequest::hold>("hold", "Then wait until released")}};
  return kRecord;
}

const Record& record_of(Tag<api::CancelMany>) {
  static const Record kRecord{"CancelMany", {field<&api::CancelMany::jobs>("jobs", "Up to 5000")}};
  return kRecord;
}

const Record& record_of(Tag<api::Refusals>) {
  static const Record kRecord{
      "Refusals", {field<&api::Refusals::errors>("errors", "One for each job that was left as it is")}};
  return kRecord;
}

}  // namespace muster::format
