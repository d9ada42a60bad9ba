#pragma once

#include <vector>

#include "model/policy.h"

// The site's rules on what a job must be like.
namespace muster {

// Fills in the defaults of the rules that apply, of which the first counts, and checks what they require.
[[nodiscard]] Result<> apply_rules(const Policy& policy, JobSpec& spec, const User& owner, const Queue& leaf);
// Requires: the job's nodes and its time are settled.
[[nodiscard]] Result<> check_caps(const Policy& policy, const JobSpec& spec, const User& owner,
                                  const Queue& leaf);
// An image must match each of them.
[[nodiscard]] std::vector<ImagePatterns> allowed_images(const Policy& policy, const User& owner,
                                                        const Queue& leaf);

// The limit of a job there that names neither a time nor a node set.
[[nodiscard]] std::optional<Duration> usual_time_in(const Queue& leaf);

}  // namespace muster
