#pragma once

#include <optional>
#include <string>

#include "format/value.h"
#include "model/cron_schedule.h"

namespace muster::format {

struct PipelineFile {
  PipelineSpec pipeline;
  std::optional<Timing> schedule;
  std::vector<int> lines;  // Of each job.
};

// Makes a job of each combination of a matrix, and fills in each {{ name }}. A value only ever becomes part
// of a single value, and never of a shell's text. `overrides` replace the file's parameters. Each problem has
// its line.
[[nodiscard]] Result<PipelineFile> read_pipeline(const Value& document, const std::string& source,
                                                 const Environment& overrides = {});

}  // namespace muster::format
