#pragma once

#include <functional>
#include <string>

#include "model/config.h"
#include "model/error.h"

// A configuration with the files that it names.
namespace muster::format {

using FileReader = std::function<Result<std::string>(const std::string& path)>;

// A relative path that a file names starts at that file's folder.
[[nodiscard]] std::string path_beside(const std::string& source, const std::string& named);

// Imports its `topology_file`, if it has one.
[[nodiscard]] Result<> load_topology(Config& config, const std::string& source, const FileReader& read);

// A configuration file, with the topology that it names.
[[nodiscard]] Result<Config> load_config(const std::string& file, const FileReader& read);

}  // namespace muster::format
