// What Slurm's commands need of many jobs, or of the whole cluster, in one request.
#include <fmt/core.h>

#include <algorithm>

#include "format/api_site.h"
#include "format/api_steps.h"
#include "model/limits.h"
#include "os/clock.h"
#include "server/access.h"
#include "server/job_access.h"

namespace muster::server {
namespace {

Result<> check_count(std::span<const JobRef> jobs) {
  if (std::ssize(jobs) <= limits::kPage) return {};
  return fail(ErrorCode::kTooLarge, fmt::format("a request may name up to {} jobs", limits::kPage));
}

Result<> rows(Services& services, const Call& call) {
  Result<api::RowQuery> query = call.input<api::RowQuery>();
  MUSTER_TRY(query);
  MUSTER_TRY(check_count(query->jobs));
  if (call.caller.job && query->jobs.empty()) query->jobs = {{.id = *call.caller.job}};
  std::vector<JobPtr> named;
  for (const JobRef& ref : query->jobs) {
    Result<JobPtr> job = find_for(services, call.caller, ref);
    if (!job && job.error().code != ErrorCode::kNotFound) return std::unexpected(job.error());
    if (job) named.push_back(std::move(*job));
  }
  std::ranges::sort(named, {}, &Job::id);
  named.erase(std::ranges::unique(named, {}, &Job::id).begin(), named.end());
  const Standing standing = services.standing(call);
  services.jobs.list_rows(std::move(*query), std::move(named), standing.sight(), standing.insight(),
                          [call](const Result<std::string>& bytes) {
                            if (!bytes) {
                              call.refuse(bytes.error());
                              return;
                            }
                            call.exchange->respond(200, *bytes,
                                                   {{"Content-Type", "application/octet-stream"},
                                                    {"X-Content-Type-Options", "nosniff"}});
                          });
  return {};
}

// Returns whether that was news to the job.
Result<bool> cancel_one(Services& services, const Caller& caller, const JobRef& ref) {
  const Result<JobPtr> job = find_for(services, caller, ref);
  MUSTER_TRY(job);
  const control::Actor actor =
      actor_on(services.identity.standing_of(caller), caller, **job, OnOthers::kManagers);
  MUSTER_TRY(control::check_owner(**job, ref, actor));
  // An element may have gone with its array earlier in this request.
  if ((*job)->ended() || !services.engine.cluster().knows(ref)) return false;
  MUSTER_TRY(services.engine.change().cancel(ref, actor, {}, os::now()));
  return !(*job)->cancelling;
}

Result<> cancel_many(Services& services, const Call& call) {
  const Result<api::CancelMany> request = call.input<api::CancelMany>();
  MUSTER_TRY(request);
  MUSTER_TRY(check_count(request->jobs));
  api::Refusals refusals;
  std::set<JobRef> seen;
  for (const JobRef& ref : request->jobs) {
    const Result<bool> done = seen.insert(ref).second ? cancel_one(services, call.caller, ref) : false;
    if (done && !*done) continue;
    AuditRecord record = call.audit_record();
    record.subject = to_text(ref);
    if (!done) {
      record.refusal = done.error().code;
      record.reason = done.error().message;
      refusals.errors.push_back(done.error());
    }
    services.auditor.write(std::move(record));
  }
  services.engine.when_durable([call, refusals = std::move(refusals)](const Result<>& durable) {
    durable ? call.reply(refusals) : call.refuse(durable.error());
  });
  return {};
}

std::vector<api::NodeSize> sizes_in(const control::Cluster& cluster) {
  std::map<std::tuple<Resources, std::string, std::uint64_t>, int> counts;
  for (const NodePtr& node : cluster.all_nodes()) {
    const Hardware& has = node->hardware;
    const Resources size{.gpus = has.usable_gpus().size(), .cpus = has.cpus, .memory = has.memory};
    if (has.cpus > MilliCpus{0}) ++counts[{size, has.gpu_type, cluster.policy().sets_of(node->name)}];
  }
  std::vector<api::NodeSize> sizes;
  for (const auto& [kind, nodes] : counts) {
    const auto& [size, gpu_type, sets] = kind;
    api::NodeSize& view = sizes.emplace_back(api::NodeSize{
        .cpus = size.cpus, .memory = size.memory, .gpus = size.gpus, .gpu_type = gpu_type, .nodes = nodes});
    for (std::size_t bit = 0; const NodeSet& set : cluster.config().node_sets) {
      if (((sets >> bit++) & 1U) != 0) view.node_sets.push_back(set.name);
    }
  }
  return sizes;
}

Result<> site(Services& services, const Call& call) {
  const Result<api::SiteQuery> query = call.input<api::SiteQuery>();
  MUSTER_TRY(query);
  const control::Cluster& cluster = services.engine.cluster();
  const Config& config = cluster.config();
  api::Site view{.slurm = config.slurm,
                 .user = call.caller.actor.user.name,
                 .node = call.origin.node,
                 .levels = cluster.levels(),
                 .resources = config.resources};
  if (const auto leaf = services.standing(call).leaf_for("")) view.default_queue = (*leaf)->name();
  for (const Queue& queue : cluster.policy().queues()) {
    if (!queue.is_leaf()) continue;
    view.queues.push_back(
        {.name = queue.name(), .default_time = queue.rules.default_time, .max_time = queue.rules.max_time});
  }
  for (const NodeSet& set : config.node_sets)
    view.node_sets.push_back({.name = set.name, .default_time = set.default_time, .max_time = set.max_time});
  if (query->sizes) view.sizes = sizes_in(cluster);
  call.reply(view);
  return {};
}

}  // namespace

std::vector<Route> bulk_routes() {
  return {
      {.method = "GET",
       .path = "/v1/rows",
       .name = "listRows",
       .summary = "List jobs, attempts and steps in the compact form that muster's own commands read.",
       .access = Access::kUsersAndJobs,
       .input = form<api::RowQuery>(),
       .media_type = "application/octet-stream",
       .handle = rows},
      {.method = "POST",
       .path = "/v1/cancel",
       .name = "cancelJobs",
       .summary = "Cancel many jobs at one instant, so that none starts in the room that another leaves.",
       .access = Access::kUsersAndJobs,
       .least = Role::kUser,
       .has_private_input = true,
       .input = form<api::CancelMany>(),
       .output = form<api::Refusals>(),
       .handle = cancel_many},
      {.method = "GET",
       .path = "/v1/site",
       .name = "getSite",
       .summary = "Show the names and sizes that a job can ask for.",
       .access = Access::kUsersAndJobs,
       .input = form<api::SiteQuery>(),
       .output = form<api::Site>(),
       .handle = site},
  };
}

}  // namespace muster::server
