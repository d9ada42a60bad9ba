#include "model/pool.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "model/limits.h"
#include "model/text.h"

namespace muster {
namespace {

constexpr Duration kHalfLife = 24h * 7;
// Until more is known, it is as if one node had been taken in so many hours.
constexpr double kHoursSupposed = 24;

double faded(double amount, Duration time) {
  return amount * std::exp2(-hours(std::max<Duration>(time, 0s)) / hours(kHalfLife));
}

Result<> check_size(const Pool& pool) {
  const NodeDeclaration& declared = pool.declared;
  if (pool.is_rented() && (!pool.max_nodes || !declared.cpus || !declared.memory)) {
    return fail(ErrorCode::kInvalid, "it needs max_nodes, and the cpus and memory of a node",
                "or, to power the site's own machines up and down, name them under `nodes`");
  }
  if (!pool.is_rented() && (declared.cpus || declared.memory || declared.gpus || !declared.labels.empty() ||
                            !declared.taints.empty() || !declared.resources.empty() || pool.spot)) {
    return fail(ErrorCode::kInvalid, "it names the site's own nodes, and so has no shape and is not spot",
                "declare those under the configuration's `nodes`");
  }
  if (declared.labels.contains("pool"))
    return fail(ErrorCode::kInvalid, "the label `pool` is muster's own, and has the pool's name");
  if (pool.most_nodes() < 0 || pool.most_nodes() > limits::kNodes)
    return fail(ErrorCode::kTooLarge, fmt::format("max_nodes must be from 0 to {}", limits::kNodes));
  if (pool.min_nodes < 0 || pool.min_nodes > pool.most_nodes())
    return fail(ErrorCode::kInvalid, fmt::format("min_nodes must be from 0 to {}", pool.most_nodes()));
  return validate(declared);
}

const std::map<std::string, std::vector<std::string>> kSettingsOfShipped{
    {"local", {"dir"}},
    {"ec2",
     {"region", "profile", "launch_template", "image", "instance_type", "subnet", "setup", "aws",
      "endpoint_url", "instance_role"}}};

Result<> check_provider(const Pool& pool) {
  const std::string& provider = pool.provider;
  if (!provider.empty() && !kSettingsOfShipped.contains(provider) && !provider.starts_with('/')) {
    return fail(ErrorCode::kInvalid, "there is no provider " + in_quotes(provider),
                "give local, ec2, or the absolute path of a program");
  }
  const auto known = kSettingsOfShipped.find(provider);
  for (const auto& [name, value] : pool.settings) {
    if (known != kSettingsOfShipped.end() && std::ranges::count(known->second, name) == 0)
      return fail(ErrorCode::kInvalid,
                  fmt::format("provider {} has no setting {}", provider, in_quotes(name)),
                  suggest(name, known->second));
    if (!is_identifier(name) || value.contains('\0'))
      return fail(ErrorCode::kInvalid, in_quotes(name) + " can't be a setting",
                  "use letters, digits and underscores");
  }
  if (pool.timeout < 1s || pool.time_to_join() < 1s)
    return fail(ErrorCode::kInvalid, "timeout and join_within must be at least 1s");
  if (pool.time_to_join() < pool.boot_time)
    return fail(ErrorCode::kInvalid,
                "join_within is shorter than its boot_time of " + to_text(pool.boot_time));
  return {};
}

}  // namespace

std::vector<std::string> Pool::node_names() const {
  if (!is_rented()) return nodes.names;
  std::vector<std::string> names(std::clamp(most_nodes(), 0, limits::kNodes));
  for (int number = 1; std::string & each : names) each = fmt::format("{}-{}", name, number++);
  return names;
}

void PoolHistory::fade_to(Instant now) {
  recent_hours = faded(recent_hours, now - as_of);
  recent_reclaims = faded(recent_reclaims, now - as_of);
  as_of = now;
}

double PoolHistory::reclaim_rate(double live_hours, Instant now) const {
  return (faded(recent_reclaims, now - as_of) + 1) /
         (faded(recent_hours, now - as_of) + live_hours + kHoursSupposed);
}

// With losses that come at random at a rate r, a stretch T takes (1/r + restart)(e^(rT) - 1) on average.
double Exposure::efficiency() const {
  constexpr double kHopeless = 1e-6;
  if (reclaim_rate <= 0 || stretch <= 0s) return 1;
  const double taken = ((1 / reclaim_rate) + hours(restart)) * std::expm1(reclaim_rate * hours(stretch));
  return std::max(hours(stretch) / taken, kHopeless);
}

Result<> validate(const Pool& pool) {
  constexpr std::size_t kLongestName = 48;  // Its nodes' are made from it.
  MUSTER_TRY(validate_name("pool", pool.name));
  if (pool.name.size() > kLongestName)
    return fail(ErrorCode::kInvalid, fmt::format("its name has more than {} letters", kLongestName));
  MUSTER_TRY(check_size(pool));
  if (pool.price < 0 || pool.price > limits::kPrice || pool.carbon.value_or(0) < 0)
    return fail(ErrorCode::kInvalid,
                fmt::format("price and carbon must be from 0 to {:.0f}", limits::kPrice));
  if (pool.notice && !pool.spot)
    return fail(ErrorCode::kInvalid, "it has a `notice`, but is not spot", "add `spot: true`");
  if (pool.notice && !pool.notice->url.starts_with("http://") && !pool.notice->url.starts_with("https://"))
    return fail(ErrorCode::kInvalid, "the url of its notice must begin with http:// or https://");
  return check_provider(pool);
}

}  // namespace muster
