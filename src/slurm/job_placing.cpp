#include "slurm/job_placing.h"

#include <algorithm>

#include "format/units.h"
#include "model/text.h"
#include "slurm/features.h"
#include "slurm/values.h"

namespace muster::slurm {
namespace {

constexpr Duration kSwitchWait = 5min;  // Slurm's max_switch_wait.

Result<> confine(TaskGroup& group, const std::vector<std::string>& nodes) {
  std::vector<std::string>& own = group.placing.on_nodes.names;
  if (own.empty()) own = nodes;
  const std::set<std::string_view> allowed(nodes.begin(), nodes.end());
  std::erase_if(own, [&](const std::string& node) { return !allowed.contains(node); });
  if (own.empty())
    return fail(ErrorCode::kNeverFits, "no node meets --nodelist, --constraint and --reservation together");
  return {};
}

Result<> apply_features(Tool& tool, const Given& given, JobSpec& spec) {
  if (given.text("constraint").empty() && given.text("prefer").empty()) return {};
  const Result<std::vector<api::Node>> nodes = tool.nodes();
  MUSTER_TRY(nodes);
  const auto parse = [&](std::string_view text) {
    return text.empty() ? Meeting{} : nodes_meeting(text, *nodes);
  };
  Meeting required;
  Meeting preferred;
  MUSTER_TRY(given.read("constraint", required, parse));
  MUSTER_TRY(given.read("prefer", preferred, parse));
  for (TaskGroup& group : spec.groups) {
    const bool has_gpus = group.gpus > MilliGpus{0};
    if (!preferred.by_name) group.placing.prefer = preferred.labels;
    if (has_gpus && !preferred.gpu_type.empty()) group.placing.prefer_gpu_type = {preferred.gpu_type};
    if (required.by_name || (!required.gpu_type.empty() && (!has_gpus || !group.gpu_type.empty()))) {
      MUSTER_TRY(confine(group, required.nodes));
      continue;
    }
    group.placing.require = required.labels;
    if (!required.gpu_type.empty()) group.gpu_type = {required.gpu_type};
  }
  return {};
}

Result<> apply_reservation(Tool& tool, const std::string& name, JobSpec& spec) {
  const Result<api::ReservationList> all = tool.call<api::ReservationList>("GET", "/v1/reservations");
  MUSTER_TRY(all);
  std::vector<std::string> names;
  for (const auto& [booking, in_the_way] : all->reservations) {
    names.push_back(booking.name);
    if (booking.name != name) continue;
    std::vector<std::string> nodes;
    nodes.reserve(booking.parts.size());
    for (const Booking::Part& part : booking.parts) nodes.push_back(part.node);
    for (TaskGroup& group : spec.groups) MUSTER_TRY(confine(group, nodes));
    spec.begin = std::max(spec.begin.value_or(booking.start), booking.start);
    return {};
  }
  return fail(ErrorCode::kInvalid, "Requested reservation is invalid: there is no " + in_quotes(name),
              suggest(name, names));
}

// COUNT[@LONGEST_WAIT]. A gang gets the fewest switches that are to be had in any case, so only one is waited
// for.
Result<> apply_switches(std::string_view text, const api::Site& site, JobSpec& spec) {
  const std::size_t at = text.find('@');
  const Result<std::int64_t> count = format::parse_integer(text.substr(0, at), 1, INT32_MAX);
  MUSTER_TRY(count);
  const Result<std::optional<Duration>> wait =
      at == std::string_view::npos ? kSwitchWait : parse_time_limit(text.substr(at + 1));
  MUSTER_TRY(wait);
  if (*count > 1 || site.levels.empty() || !*wait) return {};
  spec.within_for = *wait;
  for (TaskGroup& group : spec.groups) group.placing.within = site.levels.back();
  return {};
}

Result<> apply_topology(const Given& given, const api::Site& site, JobSpec& spec) {
  std::optional<int> segment;
  MUSTER_TRY(given.read_count("segment", segment));
  if (segment) {
    if (site.levels.empty()) return fail(ErrorCode::kNeverFits, "--segment: the cluster has no topology");
    for (TaskGroup& group : spec.groups) {
      group.placing.within = site.levels.back();
      group.placing.segment = segment;
    }
  } else if (given.has("switches")) {
    if (const Result<> applied = apply_switches(given.text("switches"), site, spec); !applied)
      return Given::blame("switches", applied.error());
  }
  return {};
}

}  // namespace

Result<> apply_placing(Tool& tool, const Given& given, const api::Site& site, JobSpec& spec) {
  for (TaskGroup& group : spec.groups) group.placing.exclusive = given.has("exclusive");
  MUSTER_TRY(apply_features(tool, given, spec));
  if (!given.text("reservation").empty())
    MUSTER_TRY(apply_reservation(tool, given.text("reservation"), spec));
  return apply_topology(given, site, spec);
}

}  // namespace muster::slurm
