#pragma once

#include "format/records.h"
#include "model/cron_schedule.h"
#include "model/pipeline.h"
#include "model/service.h"

// Services, pipelines and schedules, as they are typed and stored.
namespace muster::format {

[[nodiscard]] Names names_of(Tag<Overlap>);
[[nodiscard]] Names names_of(Tag<Missed>);
[[nodiscard]] const Record& record_of(Tag<ServiceSpec>);
[[nodiscard]] const Record& record_of(Tag<Service>);
[[nodiscard]] const Record& record_of(Tag<PipelineJob>);
[[nodiscard]] const Record& record_of(Tag<PipelineSpec>);
// Without its spec, which is stored once.
[[nodiscard]] const Record& record_of(Tag<Pipeline>);
[[nodiscard]] const Record& record_of(Tag<Timing>);
[[nodiscard]] const Record& record_of(Tag<CronSchedule>);

}  // namespace muster::format
