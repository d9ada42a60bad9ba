#include "slurm/exporting.h"

#include <algorithm>
#include <array>

#include "client/submitter.h"
#include "format/units.h"
#include "os/files.h"

namespace muster::slurm {
namespace {

// Slurm always sets one, so scripts write `rm -r $TMPDIR/*`.
constexpr const char* kUsualTmpdir = "/tmp";

bool describes_a_job(std::string_view name) {
  constexpr std::array<std::string_view, 17> kPrefixes{"SLURM_JOB",
                                                       "SLURM_STEP",
                                                       "SLURM_ARRAY_",
                                                       "SLURM_N",
                                                       "SLURM_TASK",
                                                       "SLURM_CPUS_",
                                                       "SLURM_GPUS",
                                                       "SLURM_MEM_PER_",
                                                       "SLURM_PROCID",
                                                       "SLURM_LOCALID",
                                                       "SLURM_GTIDS",
                                                       "SLURM_RESTART_COUNT",
                                                       "SLURM_DISTRIBUTION",
                                                       "SLURM_OPEN_MODE",
                                                       "SLURM_OVERCOMMIT",
                                                       "SLURMD_",
                                                       "PMIX_"};
  return std::ranges::any_of(kPrefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

// Between commas that are not in quotes.
std::vector<std::string> items_of(std::string_view text) {
  std::vector<std::string> items(1);
  char quote = 0;
  for (const char letter : text) {
    if (quote == 0
            ? (letter == '"' || letter == '\'') && (items.back().empty() || items.back().ends_with('='))
            : letter == quote) {
      quote = quote == 0 ? letter : '\0';
    } else if (letter == ',' && quote == 0) {
      items.emplace_back();
    } else {
      items.back() += letter;
    }
  }
  return items;
}

}  // namespace

Result<Environment> exported_environment(const Given& given, Bound bound) {
  Environment own = client::passable_environment();
  if (bound == Bound::kForANewJob && own.contains("SLURM_JOB_ID"))
    std::erase_if(own, [](const auto& variable) { return describes_a_job(variable.first); });
  std::erase_if(own, [](const auto& variable) {
    return variable.first == "SLURM_STEP_GPUS" || variable.first == "SLURM_GPUS_ON_NODE";
  });
  own.emplace("TMPDIR", kUsualTmpdir);
  if (!given.has("export") && !given.has("export-file")) return own;

  std::vector<std::string> items = items_of(given.text("export"));
  if (given.has("export-file")) {
    const Result<std::string> text = os::read_file(given.text("export-file"));
    if (!text) return Given::blame("export-file", text.error());
    for (const std::string_view item : lines_in(*text, '\0')) items.emplace_back(item);
  }
  const bool takes_all =
      std::ranges::any_of(items, [](const std::string& item) { return same_word(item, "ALL"); });
  Environment chosen;
  // Slurm would log in to get a PATH. Without one, the job could not even find srun.
  std::ranges::copy_if(own, std::inserter(chosen, chosen.end()), [&](const auto& variable) {
    const std::string& name = variable.first;
    return takes_all || name == "PATH" || name.starts_with("SLURM_") || std::ranges::count(items, name) > 0;
  });
  for (const std::string& item : items) {
    if (const std::size_t equals = item.find('='); equals != std::string::npos)
      chosen[item.substr(0, equals)] = item.substr(equals + 1);
  }
  chosen.emplace("TMPDIR", kUsualTmpdir);
  return chosen;
}

Ulimits propagated_ulimits(const Given& given) {
  const std::vector<std::string> named = given.list("propagate");
  const auto is_named = [&](std::string_view limit) {
    return named.empty() || std::ranges::any_of(named, [&](const std::string& name) {
             return same_word(name, limit) || same_word(name, "ALL");
           });
  };
  Ulimits limits = client::own_ulimits();
  if (!is_named("STACK")) limits.stack.reset();
  if (!is_named("CORE")) limits.core.reset();
  return limits;
}

}  // namespace muster::slurm
