#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/config.h"
#include "slurm/conf_file.h"

namespace muster::slurm {

// Paths, and all but the first may be empty.
struct ImportSources {
  std::string conf;
  std::string accounts;
  std::string usage;
  std::string next_job_id;
  Instant now;
};

struct Imported {
  std::string yaml;
  std::vector<std::string> left_behind;  // FILE:LINE: KEY=VALUE
};

[[nodiscard]] Result<Imported> import_cluster(const ImportSources& sources);

// Its parts. Each takes from the lines what it can carry over.
[[nodiscard]] Result<> import_nodes(std::span<ConfLine> conf, std::span<ConfLine> gres, Config& config);
[[nodiscard]] Result<> import_partitions(std::span<ConfLine> conf, Config& config);
[[nodiscard]] Result<> import_accounts(std::span<ConfLine> dump, Config& config);
// Requires: the queues have been imported.
[[nodiscard]] Result<> import_usage(const std::string& path, Instant now, Config& config);

}  // namespace muster::slurm
