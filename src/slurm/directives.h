#pragma once

#include "slurm/options.h"

namespace muster::slurm {

struct Directives {
  Given options;
  std::vector<std::string> warnings;
  std::optional<Error> foreign;  // The first line for PBS or LSF, which Slurm would have translated.
};

// The #SBATCH lines before a script's first command. An error names its line in `source`.
[[nodiscard]] Result<Directives> read_directives(std::string_view script, std::string_view source);

// Cut at blanks, with quotes and backslashes as in a shell, up to a comment. Nothing is expanded.
[[nodiscard]] Result<std::vector<std::string>> split_words(std::string_view line);

}  // namespace muster::slurm
