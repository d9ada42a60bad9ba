#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "model/config.h"
#include "model/error.h"

namespace muster::format {

// Gives the configuration the levels and labels of a topology.conf, of switches or of blocks. If it names
// levels already, those are used in the place of the file's.
[[nodiscard]] Result<> import_topology(std::string_view text, const std::string& source, Config& config);

using FileReader = std::function<Result<std::string>(const std::string& path)>;

// A relative path that a file names starts at that file's folder.
[[nodiscard]] std::string path_beside(const std::string& source, const std::string& named);

// Imports its `topology_file`, if it has one.
[[nodiscard]] Result<> load_topology(Config& config, const std::string& source, const FileReader& read);

// A configuration file, with the topology that it names.
[[nodiscard]] Result<Config> load_config(const std::string& file, const FileReader& read);

}  // namespace muster::format
