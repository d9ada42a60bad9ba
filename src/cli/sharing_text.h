#pragma once

#include <optional>
#include <span>
#include <string>

#include "format/api_cluster.h"
#include "format/api_jobs.h"

// Queues, reservations and outlooks, for people.
namespace muster::cli {

[[nodiscard]] std::string queues_table(std::span<const QueueStatus> queues, std::optional<std::size_t> width);
[[nodiscard]] std::string reservations_table(std::span<const api::Reservation> reservations,
                                             std::optional<std::size_t> width);
// For a statistic that is given in seconds: 1h30m.
[[nodiscard]] std::string seconds_text(double seconds);
// Why it waits, until when, and what would help. If it is only `supposed`, as a dry run would say it.
[[nodiscard]] std::string outlook_of(const api::Job& job, Instant now, bool supposed);

}  // namespace muster::cli
