#include "format/config_loading.h"

#include "format/config_file.h"
#include "format/slurm_topology.h"

namespace muster::format {

std::string path_beside(const std::string& source, const std::string& named) {
  return named.empty() || named.starts_with('/') ? named : source.substr(0, source.rfind('/') + 1) + named;
}

Result<> load_topology(Config& config, const std::string& source, const FileReader& read) {
  const std::string& named = config.topology_file;
  if (named.empty()) return {};
  const std::string path = path_beside(source, named);
  const Result<std::string> text = read(path);
  MUSTER_TRY(text);
  return import_topology(*text, path, config);
}

Result<Config> load_config(const std::string& file, const FileReader& read) {
  const Result<std::string> text = read(file);
  MUSTER_TRY(text);
  Result<Config> config = parse_config(*text, file);
  MUSTER_TRY(config);
  MUSTER_TRY(load_topology(*config, file, read));
  for (GridSource* grid : {&config->carbon, &config->power_price}) grid->file = path_beside(file, grid->file);
  return config;
}

}  // namespace muster::format
