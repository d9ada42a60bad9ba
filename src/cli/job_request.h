#pragma once

#include <vector>

#include "cli/command.h"
#include "client/shipping.h"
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
[[nodiscard]] Result<JobSpec> requested_job(client::Client& client, const Invocation& invocation);

// Its parts, for other files that hold jobs. `needs` is the hint for one that is empty; - is standard input.
[[nodiscard]] Result<format::Value> read_yaml(const std::string& path, std::string_view needs);
[[nodiscard]] Environment inherited_environment();
// Adds what the job has from this process, ships its code and checks it.
[[nodiscard]] Result<> settle_job(client::Shipper& shipper, JobSpec& spec, Environment inherited);

}  // namespace muster::cli
