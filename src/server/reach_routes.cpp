// Pools, the grid and peer clusters.
#include "format/api_reach.h"
#include "os/clock.h"
#include "server/access.h"
#include "server/courier.h"
#include "server/federating.h"
#include "server/grid_watch.h"

namespace muster::server {
namespace {

api::PoolList pool_list(const Services& services) {
  const control::Cluster& cluster = services.engine.cluster();
  return {.pools = cluster.pools(os::now()), .currency = cluster.config().prices.currency};
}

Result<> list_pools(Services& services, const Call& call) {
  call.reply(pool_list(services));
  return {};
}

Result<> retry_pool(Services& services, const Call& call) {
  MUSTER_TRY(services.engine.change().retry_pool(call.subject, os::now()));
  services.commit_and_reply(call, pool_list(services));
  return {};
}

Result<> show_grid(Services& services, const Call& call) {
  call.reply(api::Grid{.carbon = services.carbon.outlook(),
                       .power_price = services.power_price.outlook(),
                       .currency = services.engine.cluster().config().prices.currency});
  return {};
}

std::vector<api::UndeliveredJob> undelivered_to(const Services& services, const Call& call,
                                                const std::string& peer) {
  const bool sees_all = services.standing(call).in_cluster() >= Role::kOperator;
  return services.courier.undelivered(peer,
                                      sees_all ? std::nullopt : std::optional(call.caller.actor.user.uid));
}

Result<> withdraw_jobs(Services& services, const Call& call) {
  MUSTER_TRY(check_may_reach_peers(services, call, Role::kUser));
  MUSTER_TRY(services.peers.check_known(call.subject));
  services.commit_and_reply(
      call, api::Cluster{.name = call.subject,
                         .undelivered = services.courier.withdraw(call.subject, call.caller.actor.user.uid)});
  return {};
}

Result<> list_clusters(Services& services, const Call& call) {
  const Federation& federation = services.peers.federation();
  const auto list = std::make_shared<api::ClusterList>();
  list->clusters.push_back({.name = federation.name, .is_this = true, .server = services.address});
  const auto awaited = std::make_shared<std::size_t>(federation.peers.size());
  const Result<> may_ask = check_may_reach_peers(services, call, Role::kViewer);
  for (const PeerCluster& peer : federation.peers) {
    list->clusters.push_back({.name = peer.name,
                              .server = peer.server,
                              .trouble = may_ask ? "" : may_ask.error().message,
                              .undelivered = undelivered_to(services, call, peer.name)});
    if (!may_ask) continue;
    services.peers.ask(peer.name, call.caller.actor.user.name, {.method = "GET", .target = "/v1/status"},
                       Peers::IfAway::kGiveUp,
                       [call, list, awaited, at = list->clusters.size() - 1](const Peers::Answer& answer) {
                         if (!answer.body) list->clusters[at].trouble = to_text(answer.body.error());
                         if (--*awaited == 0) call.reply(*list);
                       });
  }
  if (*awaited == 0 || !may_ask) call.reply(*list);
  return {};
}

Result<> ask_for_bids(Services& services, const Call& call) {
  MUSTER_TRY(check_may_reach_peers(services, call, Role::kUser));
  const Result<JobSpec> spec = call.input<JobSpec>();
  MUSTER_TRY(spec);
  MUSTER_TRY(validate(*spec));
  gather_bids(services, call, *spec,
              [call](std::vector<Bid> bids) { call.reply(api::BidList{.bids = std::move(bids)}); });
  return {};
}

}  // namespace

std::vector<Route> reach_routes() {
  return {
      {.method = "GET",
       .path = "/v1/pools",
       .name = "listPools",
       .summary = "List the pools, with their nodes, their bills and their troubles.",
       .output = form<api::PoolList>(),
       .handle = list_pools},
      {.method = "POST",
       .path = "/v1/pools/{pool}/retry",
       .name = "retryPool",
       .summary = "End a pool's backoff.",
       .least = Role::kOperator,
       .output = form<api::PoolList>(),
       .handle = retry_pool},
      {.method = "GET",
       .path = "/v1/grid",
       .name = "getGrid",
       .summary = "The forecasts of carbon and of the price of power.",
       .output = form<api::Grid>(),
       .handle = show_grid},
      {.method = "GET",
       .path = "/v1/clusters",
       .name = "listClusters",
       .summary = "List this cluster and its peers. With a peer's name in the Muster-Cluster header, most "
                  "routes about jobs are that peer's; a submission may also name `auto`.",
       .output = form<api::ClusterList>(),
       .handle = list_clusters},
      {.method = "DELETE",
       .path = "/v1/clusters/{cluster}/undelivered",
       .name = "withdrawJobs",
       .summary = "Stop sending your jobs that the peer has yet to confirm. It may have them all the same.",
       .least = Role::kUser,
       .output = form<api::Cluster>(),
       .handle = withdraw_jobs},
      {.method = "POST",
       .path = "/v1/bids",
       .name = "askClusters",
       .summary = "Ask each cluster when a job would start, and at what cost and carbon.",
       .least = Role::kUser,
       .has_private_input = true,
       .input = form<JobSpec>(),
       .output = form<api::BidList>(),
       .handle = ask_for_bids},
  };
}

}  // namespace muster::server
