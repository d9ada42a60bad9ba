#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/array.h"
#include "model/config.h"
#include "model/error.h"

// The compact ways of writing many things: host lists, array indices and ports.
namespace muster::format {

// As in Slurm: n[1-4,7], gpu[008-011], rack[0-1]_blade[0-3], joined by commas.
[[nodiscard]] Result<std::vector<std::string>> parse_host_list(std::string_view text);

// Folds neighbours and keeps the order, so that parse_host_list gives the names back.
[[nodiscard]] std::string host_list_text(std::span<const std::string> names);
// In the order in which they first come.
[[nodiscard]] std::vector<std::string> each_once(std::vector<std::string> names);

// 0-99, 1,3,5, 0-100:10 (a step), each optionally with %N (at most N run at once).
[[nodiscard]] Result<ArraySpec> parse_array(std::string_view text);
[[nodiscard]] std::string array_text(const ArraySpec& array);

// 20000-29399.
[[nodiscard]] Result<PortRange> parse_port_range(std::string_view text);

}  // namespace muster::format
