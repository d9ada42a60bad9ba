#include "cli/commands.h"
#include "cli/planning_text.h"
#include "cli/reports.h"
#include "format/slurm_topology.h"
#include "os/files.h"

namespace muster::cli {
namespace {

using client::Client;

constexpr Flag kSince{.name = "since", .value = "WHEN", .help = "A date, or that long ago; default: 7d"};

Result<int> capacity(Client& client, const Invocation& invocation) {
  const Result<api::CapacityQuery> query = request_in<api::CapacityQuery>(invocation);
  MUSTER_TRY(query);
  return print_report<api::Capacity>(
      client, invocation, client.request("GET", "/v1/capacity" + client::query_of(*query)), capacity_text);
}

Result<int> what_if(Client& client, const Invocation& invocation) {
  Result<api::WhatIfRequest> request = request_in<api::WhatIfRequest>(invocation);
  MUSTER_TRY(request);
  if (!invocation.words.empty()) {
    request->config = invocation.words[0];
    // Loading it shows which files it needs.
    MUSTER_TRY(format::load_config(request->config, [&](const std::string& path) {
      Result<std::string> text = os::read_file(path);
      if (text) request->files[path] = *text;
      return text;
    }));
  }
  return print_report<api::WhatIf>(
      client, invocation, client.request("POST", "/v1/whatif", client::body_of(*request)), what_if_text);
}

}  // namespace

std::vector<Command> planning_commands() {
  return {
      {.name = "capacity",
       .section = "Insight",
       .summary = "Measure arrivals, waits and backlog, beside Little's law",
       .flags = flags_for(record_of(format::Tag<api::CapacityQuery>{}),
                          {{.name = "queue", .value = "QUEUE", .letter = 'q'}},
                          {kSince, kUntilFlag, kJsonFlag, kServerFlag}),
       .details = "Each of the three terms is measured on its own, for the waiting line and for the whole "
                  "system. It says when the period was not steady enough to predict anything.",
       .examples = {"muster capacity --since 30d",
                    "muster capacity --queue research --since 2026-03-01 --until 2026-03-08"},
       .run = with_client<capacity>},
      {.name = "whatif",
       .section = "Insight",
       .summary = "Replay this cluster's history under another configuration",
       .words = Words::kOptional,
       .usage = "[FILE]",
       .flags = flags_for(record_of(format::Tag<api::WhatIfRequest>{}),
                          {{.name = "add", .value = "NODE=N"}, {.name = "without", .value = "NODES"}},
                          {kSince, kUntilFlag, kJsonFlag, kServerFlag}),
       .details = "It shows who would gain and who would lose, and how well a replay of the cluster as it is "
                  "matches what really happened. FILE need not list the nodes. Nothing is changed. It is for "
                  "operators.",
       .examples = {"muster whatif other.yaml --since 30d", "muster whatif --add n1=16",
                    "muster whatif --without 'n[60-64]'"},
       .run = with_client<what_if>},
  };
}

}  // namespace muster::cli
