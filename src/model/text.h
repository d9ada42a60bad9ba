#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "model/resources.h"
#include "model/time.h"

// Words and numbers for the sentences that the core writes.
namespace muster {

// Exact, in the form that `format` reads back: 1h30m, 1536M, 0.25.
[[nodiscard]] std::string to_text(Duration duration);
[[nodiscard]] std::string to_text(Bytes size);
[[nodiscard]] std::string to_text(MilliCpus cpus);
[[nodiscard]] std::string to_text(MilliGpus gpus);
[[nodiscard]] std::string to_text(Quantity quantity);

// Rounded for people: 1h30m, 1.5G.
[[nodiscard]] std::string rounded(Duration duration);
[[nodiscard]] std::string rounded(Bytes size);

// "8 GPUs", "1 CPU", "4 h100 GPUs", "1.5G of memory", "2 matlab", for a resource as a quota names it.
[[nodiscard]] std::string amount_of(std::string_view resource, Quantity quantity);

// "8 GPUs", "0.25 GPUs".
[[nodiscard]] std::string gpus_text(MilliGpus gpus);

// "1 node", "2 nodes".
[[nodiscard]] std::string counted(std::int64_t count, std::string_view noun);

[[nodiscard]] std::string joined(std::span<const std::string> parts, std::string_view separator);

// "a, b and c", or with a long list "a, b, c and 7 more".
[[nodiscard]] std::string listed(std::span<const std::string> parts, std::size_t most = 8);

// The text in quotes, shortened if it is long.
[[nodiscard]] std::string in_quotes(std::string_view text);

// "did you mean 'gpus'?" if a candidate is close to `word`, else the nearest one and the list.
[[nodiscard]] std::string suggest(std::string_view word, std::span<const std::string> candidates);

// Up to 64 letters, digits and underscores, which a shell takes for the name of a variable.
[[nodiscard]] bool is_identifier(std::string_view text);
// "rollout-servers" is ROLLOUT_SERVERS.
[[nodiscard]] std::string as_variable(std::string name);

}  // namespace muster
