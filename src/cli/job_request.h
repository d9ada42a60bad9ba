#pragma once

#include <vector>

#include "cli/command.h"
#include "model/job_spec.h"

namespace muster::cli {

// The flags with which `submit` and `run` describe a job.
[[nodiscard]] std::vector<Flag> job_flags();

// A date and a time, in the local zone unless it names one, or a duration from now.
[[nodiscard]] Result<Instant> moment_in(const Invocation& invocation, std::string_view flag);

// Likewise, but a duration is that long ago. Does nothing if the flag is absent.
[[nodiscard]] Result<> read_past_moment(const Invocation& invocation, std::string_view flag,
                                        std::optional<Instant>& into);

// The job as it is asked for: this process's directory, environment and umask, then the file, then the flags.
[[nodiscard]] Result<JobSpec> requested_job(const Invocation& invocation);

}  // namespace muster::cli
