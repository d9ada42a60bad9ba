#include "format/dependencies.h"

#include <fmt/core.h>

#include <algorithm>

#include "format/records.h"
#include "format/units.h"
#include "model/text.h"

namespace muster::format {

Result<Dependency> parse_dependency(std::string_view text) {
  const auto refusal =
      fail(ErrorCode::kInvalid, in_quotes(text) + " is not a dependency",
           "write completed:12, failed:12, ended:12, started:12+5m, same_index:12 or namesakes");
  const std::vector<std::string_view> parts = split(trimmed(text), ':');
  const Names names = names_of(Tag<Milestone>{});
  const auto name = parts.empty() ? names.end() : std::ranges::find(names, parts[0]);
  if (name == names.end()) return refusal;
  Dependency dependency{.on = static_cast<Milestone>(name - names.begin())};
  if (parts.size() != (dependency.on == Milestone::kNamesakes ? 1 : 2)) return refusal;
  if (parts.size() == 1) return dependency;

  const std::size_t plus = parts[1].find('+');
  const Result<JobRef> job = parse_job_ref(parts[1].substr(0, plus));
  MUSTER_TRY(job);
  dependency.job = *job;
  if (plus == std::string_view::npos) return dependency;
  if (dependency.on != Milestone::kStarted) return refusal;
  const Result<Duration> delay = parse_duration(parts[1].substr(plus + 1));
  MUSTER_TRY(delay);
  dependency.delay = *delay;
  return dependency;
}

std::string dependency_text(const Dependency& dependency) {
  if (dependency.on == Milestone::kNamesakes) return std::string(name_of(dependency.on));
  return fmt::format("{}:{}{}", name_of(dependency.on), to_text(dependency.job),
                     dependency.delay > 0s ? "+" + to_text(dependency.delay) : "");
}

}  // namespace muster::format
