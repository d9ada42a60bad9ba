#pragma once

#include <optional>
#include <span>
#include <string>

#include "format/api_jobs.h"

// Jobs, for people.
namespace muster::cli {

[[nodiscard]] std::string jobs_table(std::span<const api::Job> jobs, Instant now,
                                     std::optional<std::size_t> width);
[[nodiscard]] std::string job_details(const api::Job& job, Instant now);
// Where it runs, or why it waits or has ended.
[[nodiscard]] std::string remark_on(const api::Job& job);
// "job 12 failed: exited with code 3". Requires: it has ended.
[[nodiscard]] std::string fate_of(const api::Job& job);
// As a shell would have it, and 124 for a timeout. Requires: it has ended.
[[nodiscard]] int exit_status_of(const api::Job& job);

// For a table: "8", "0.25", or until it has run, the size or the profile that it asks for.
[[nodiscard]] std::string gpus_of(const api::Job& job);

}  // namespace muster::cli
