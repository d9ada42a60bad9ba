#pragma once

#include "slurm/tool.h"

// The parts of scontrol. Each takes the words after its verb.
namespace muster::slurm {

[[nodiscard]] Result<> show(Tool& tool, std::span<const std::string> words, const Given& options);
[[nodiscard]] Result<> update(Tool& tool, std::span<const std::string> words);
[[nodiscard]] Result<> update_job(Tool& tool, std::span<const std::string> words);
[[nodiscard]] Result<> create(Tool& tool, std::span<const std::string> words);
[[nodiscard]] Result<> remove(Tool& tool, std::span<const std::string> words);

// Whether `word` is `whole`, or at least `least` letters of its beginning.
[[nodiscard]] bool abbreviates(std::string_view word, std::string_view whole, std::size_t least);
// KEY=VALUE words, under the first of the `known` keys that each abbreviates.
[[nodiscard]] Result<Given> settings_in(std::span<const std::string> words,
                                        std::vector<std::string_view> known);

// These two have the words that programs look for if there is no such job.
[[nodiscard]] Result<api::Job> find_job(Tool& tool, const JobRef& job);
[[nodiscard]] Result<> post_to_job(Tool& tool, const JobRef& job, std::string_view action,
                                   const std::string& body = {});

}  // namespace muster::slurm
