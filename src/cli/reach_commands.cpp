// Pools, the grid's forecasts and peer clusters.
#include "cli/commands.h"
#include "cli/reach_text.h"
#include "cli/terminal.h"
#include "model/text.h"
#include "os/clock.h"

namespace muster::cli {
namespace {

using client::Client;

Result<int> pools(Client& client, const Invocation& invocation) {
  const Result<api::PoolList> list = client.call<api::PoolList>("GET", "/v1/pools");
  MUSTER_TRY(list);
  if (invocation.has("json")) {
    print_json(list->pools);
  } else {
    list->pools.empty() ? note("there are no pools; they are listed under `pools` in the configuration")
                        : print(pools_text(*list, os::now(), terminal_width()));
  }
  return 0;
}

Result<int> retry_pool(Client& client, const Invocation& invocation) {
  const Result<api::PoolList> list =
      client.call<api::PoolList>("POST", "/v1/pools/" + net::url_encode(invocation.words[0]) + "/retry");
  MUSTER_TRY(list);
  if (invocation.has("json")) print_json(list->pools);
  return 0;
}

Result<int> grid(Client& client, const Invocation& invocation) {
  const Result<api::Grid> forecasts = client.call<api::Grid>("GET", "/v1/grid");
  MUSTER_TRY(forecasts);
  if (invocation.has("json")) {
    print_json(*forecasts);
  } else if (!forecasts->carbon && !forecasts->power_price) {
    note("there is no forecast; `carbon` and `power_price` in the configuration name their sources");
  } else {
    print(grid_text(*forecasts, os::now(), terminal_width()));
  }
  return 0;
}

Result<int> clusters(Client& client, const Invocation& invocation) {
  const Result<api::ClusterList> list = client.call<api::ClusterList>("GET", "/v1/clusters");
  MUSTER_TRY(list);
  if (invocation.has("json")) {
    print_json(list->clusters);
  } else {
    list->clusters.size() == 1
        ? note("this cluster has no peers; they are listed under `federation` in the configuration")
        : print(clusters_text(list->clusters, os::now(), terminal_width()));
  }
  return 0;
}

Result<int> withdraw(Client& client, const Invocation& invocation) {
  const Result<api::Cluster> cluster = client.call<api::Cluster>(
      "DELETE", "/v1/clusters/" + net::url_encode(invocation.words[0]) + "/undelivered");
  MUSTER_TRY(cluster);
  if (invocation.has("json")) {
    print_json(cluster->undelivered);
  } else {
    note(cluster->undelivered.empty() ? "no job of yours is on its way there"
                                      : "muster sends " + counted(std::ssize(cluster->undelivered), "job") +
                                            " no more; one that has arrived there runs all the same");
  }
  return 0;
}

}  // namespace

std::vector<Command> reach_commands() {
  constexpr std::string_view kSection = "Beyond this cluster";
  return {
      {.name = "pools",
       .section = kSection,
       .summary = "Show the pools of nodes that grow and shrink, and their bills",
       .flags = {kJsonFlag, kServerFlag},
       .examples = {"muster pools"},
       .run = with_client<pools>},
      {.name = "pool retry",
       .section = kSection,
       .summary = "Try a pool again now, after its provider has failed",
       .words = Words::kOne,
       .usage = "POOL",
       .flags = {kJsonFlag, kServerFlag},
       .examples = {"muster pool retry cloud"},
       .run = with_client<retry_pool>},
      {.name = "grid",
       .section = kSection,
       .summary = "Show the forecasts of carbon and of the price of power",
       .flags = {kJsonFlag, kServerFlag},
       .details = "A job with --deadline and --optimize is deferred by these.",
       .examples = {"muster grid"},
       .run = with_client<grid>},
      {.name = "clusters",
       .section = kSection,
       .summary = "List the clusters to which jobs can be sent",
       .flags = {kJsonFlag, kServerFlag},
       .details = "`muster submit --cluster auto` sends a job to the best. Commands take a peer's job as "
                  "CLUSTER:ID.",
       .examples = {"muster clusters"},
       .run = with_client<clusters>},
      {.name = "cluster withdraw",
       .section = kSection,
       .summary = "Stop sending your jobs that a peer has yet to confirm",
       .words = Words::kOne,
       .usage = "CLUSTER",
       .flags = {kJsonFlag, kServerFlag},
       .examples = {"muster cluster withdraw east"},
       .run = with_client<withdraw>},
  };
}

}  // namespace muster::cli
