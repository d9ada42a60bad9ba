#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "model/error.h"
#include "model/job_spec.h"
#include "model/node.h"

// Single values, as people type them. Each error quotes the text and shows a form that would do.
namespace muster::format {

[[nodiscard]] Result<std::int64_t> parse_integer(std::string_view text, std::int64_t least,
                                                 std::int64_t most);
[[nodiscard]] Result<bool> parse_bool(std::string_view text);

// Binary, whatever the spelling: 512G, 512GB, 512Gi and 512 GiB are one size.
[[nodiscard]] Result<Bytes> parse_size(std::string_view text);

// 90s, 1h30m, 1.5h, 2 days.
[[nodiscard]] Result<Duration> parse_duration(std::string_view text);

// Seconds since the epoch, to a thousandth.
[[nodiscard]] Result<Instant> parse_instant(std::string_view text);

[[nodiscard]] Result<MilliCpus> parse_cpus(std::string_view text);
// To a thousandth.
[[nodiscard]] Result<MilliGpus> parse_gpus(std::string_view text);
[[nodiscard]] Result<Gpus> parse_whole_gpus(std::string_view text);

// A number, to a thousandth, or a size.
[[nodiscard]] Result<Quantity> parse_quantity(std::string_view text);
// h100:8, or 0 for none.
[[nodiscard]] Result<DeclaredGpus> parse_declared_gpus(std::string_view text);

// TERM, SIGTERM or 15.
[[nodiscard]] Result<Signal> parse_signal(std::string_view text);
[[nodiscard]] std::string signal_name(Signal signal);

// 12 or 12_3.
[[nodiscard]] Result<JobRef> parse_job_ref(std::string_view text);

[[nodiscard]] std::string_view trimmed(std::string_view text);
[[nodiscard]] std::string lower_case(std::string_view text);
[[nodiscard]] std::vector<std::string_view> split(std::string_view text, char separator);

}  // namespace muster::format
