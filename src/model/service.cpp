#include "model/service.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/limits.h"
#include "model/text.h"

namespace muster {
namespace {

// It becomes a part of a host's name, and of a router's rule.
Result<> check_name(const std::string& name) {
  constexpr std::size_t kLongest = 63;
  if (!name.empty() && name.size() <= kLongest && !name.starts_with('-') && !name.ends_with('-') &&
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos)
    return {};
  return fail(ErrorCode::kInvalid,
              name.empty() ? "a service needs a name" : "a service can't be named " + in_quotes(name),
              "use up to 63 small letters, digits and inner dashes");
}

Result<> check_path(const std::string& path) {
  const auto is_visible = [](unsigned char letter) { return std::isgraph(letter) != 0; };
  if (path.starts_with('/') && path.size() <= limits::kPathBytes && std::ranges::all_of(path, is_visible))
    return {};
  return fail(ErrorCode::kInvalid, in_quotes(path) + " is not the path of a URL", "write it like /health");
}

Result<> check_count(std::string_view what, int count, int least) {
  if (count >= least && count <= limits::kReplicas) return {};
  return fail(ErrorCode::kInvalid,
              fmt::format("{} is {}, but must be from {} to {}", what, count, least, limits::kReplicas));
}

Result<> check(const ReadinessCheck& ready) {
  if (!ready.path.empty()) MUSTER_TRY(check_path(ready.path));
  if (std::min({ready.every, ready.timeout, ready.within, ready.lost_after}) < 100ms)
    return fail(ErrorCode::kInvalid, "the times under `ready` must be at least 0.1s");
  return check_count("failures", ready.failures, 1);
}

Result<> check(const Autoscale& rule, const JobSpec& replica) {
  MUSTER_TRY(check_count("autoscale's min", rule.least, 1));
  MUSTER_TRY(check_count("autoscale's max", rule.most, rule.least));
  MUSTER_TRY(check_path(rule.path));
  if (rule.target <= 0) return fail(ErrorCode::kInvalid, "autoscale's target must be above 0");
  if (!rule.metric.empty()) return {};
  const auto has_whole_gpus = [](const TaskGroup& group) { return group.gpus >= kOneGpu; };
  if (rule.target <= 100 && std::ranges::any_of(replica.groups, has_whole_gpus)) return {};
  return fail(ErrorCode::kInvalid, "to scale on GPU load, a replica needs whole GPUs and a target up to 100",
              "or name a `metric` of the service's own");
}

}  // namespace

Result<> validate(const ServiceSpec& spec) {
  const JobSpec& job = spec.replica;
  MUSTER_TRY(check_name(job.name));
  if (job.array || job.hold || job.retries > 0 || job.max_wait || job.near ||
      !job.all_dependencies().empty() || job.runs_on == RunsOn::kNone) {
    return fail(ErrorCode::kInvalid,
                "a service has a program, and no array, hold, retries, max_wait, near or dependencies",
                "its replicas are replaced whenever they end");
  }
  MUSTER_TRY(check_count("replicas", spec.replicas.value_or(0), 0));
  MUSTER_TRY(check_count("max_surge", spec.max_surge, 0));
  MUSTER_TRY(check_count("max_unavailable", spec.max_unavailable, 0));
  if (spec.max_surge + spec.max_unavailable == 0)
    return fail(ErrorCode::kInvalid, "with max_surge and max_unavailable both 0, no update could begin");
  if (spec.autoscale) MUSTER_TRY(check(*spec.autoscale, job));
  return check(spec.ready);
}

}  // namespace muster
