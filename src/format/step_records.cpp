#include "format/records.h"

namespace muster::format {

const Record& record_of(Tag<StepRequest>) {
  using T = StepRequest;
  static const Record kRecord{
      "StepRequest",
      {field<&T::name>("name", "A name for listings; default: the program's"),
       field<&T::tasks>("tasks", "Copies of the program; default: one on each node"),
       field<&T::nodes>("nodes", "Default: as many of the job's as have room"),
       field<&T::tasks_per_node>("tasks_per_node", "At most; without `tasks`, exactly"),
       field<&T::cpus_per_task>("cpus_per_task", "Default: 1"),
       field<&T::exact>("exact", "Take only the tasks' CPUs, so that other steps can run beside it"),
       field<&T::overcommit>("overcommit", "Its tasks may outnumber the CPUs"),
       field<&T::overlap>("overlap", "Wait for no other step, and let none wait for it"),
       field<&T::memory>("memory", "On each node; default: not counted"),
       field<&T::memory_per_task>("memory_per_task"),
       field<&T::gpus>("gpus", "In total; default: all that the job has on its nodes"),
       field<&T::gpus_per_node>("gpus_per_node"),
       field<&T::gpus_per_task>("gpus_per_task", "Each task sees only its own"),
       field<&T::on_nodes>("on_nodes", "These of the job's nodes"),
       field<&T::exclude_nodes>("exclude_nodes", "None of these"),
       field<&T::key>("key", "A repeated request with the same key gives the same step"),
       field<&T::wait>("wait", "Answer when other steps have made room, instead of refusing")}};
  return kRecord;
}

const Record& record_of(Tag<StepPart>) {
  using T = StepPart;
  static const Record kRecord{
      "StepPart",
      {field<&T::rank>("rank", "Of the job"), field<&T::tasks>("tasks"), field<&T::cpus>("cpus"),
       field<&T::memory>("memory"), field<&T::gpus>("gpus")}};
  return kRecord;
}

const Record& record_of(Tag<Step>) {
  using T = Step;
  static const Record kRecord{
      "Step",
      {field<&T::number>("number"), field<&T::name>("name"), field<&T::key>("key"), field<&T::start>("start"),
       field<&T::overlap>("overlap"), field<&T::cancelled>("cancelled"), field<&T::parts>("parts"),
       field<&T::end>("end")}};
  return kRecord;
}

}  // namespace muster::format
