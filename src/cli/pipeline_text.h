#pragma once

#include <optional>
#include <span>
#include <string>

#include "format/api_workflows.h"

// Pipelines and schedules, for people.
namespace muster::cli {

// A line for each name, with the lines that join them to the left, as in `git log --graph`.
[[nodiscard]] std::string graph_text(const api::Pipeline& pipeline);
[[nodiscard]] std::string pipeline_details(const api::Pipeline& pipeline, std::optional<std::size_t> width);
[[nodiscard]] std::string pipelines_table(std::span<const api::Pipeline> pipelines,
                                          std::optional<std::size_t> width);
[[nodiscard]] std::string schedules_table(std::span<const api::Schedule> schedules,
                                          std::optional<std::size_t> width);

}  // namespace muster::cli
