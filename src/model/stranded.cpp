#include "model/stranded.h"

#include <fmt/core.h>

#include "model/text.h"

namespace muster {

std::string to_text(const Stranded& stranded) {
  std::vector<std::string> causes;
  for (const auto& [gpus, cause] : {std::pair(stranded.cpus, "short of CPUs"),
                                    {stranded.memory, "short of memory"},
                                    {stranded.leftovers, "left over on shared cards"}}) {
    if (gpus > MilliGpus{0}) causes.push_back(fmt::format("{} {}", to_text(gpus), cause));
  }
  return causes.empty() ? "none" : fmt::format("{} ({})", gpus_text(stranded.total()), listed(causes));
}

}  // namespace muster
