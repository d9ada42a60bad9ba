// The server has the history and runs the replay. This finds the files that it needs for that.
#include "cli/planning_text.h"
#include "cli/reports.h"
#include "format/sheet.h"
#include "os/files.h"
#include "roles/roles.h"
#include "sim/scenario_files.h"

namespace muster::roles {
namespace {

// Loading them shows which others they name.
Result<> attach_files(api::WhatIfRequest& request) {
  const format::FileReader attach = [&](const std::string& path) {
    Result<std::string> bytes = os::read_file(path);
    if (bytes) request.files[path] = format::saved_text(*bytes);
    return bytes;
  };
  for (const std::string& peer : request.peers) MUSTER_TRY(sim::load_scenario(peer, attach));
  if (request.config.empty()) return {};
  const Result<Config> config = format::load_config(request.config, attach);
  MUSTER_TRY(config);
  // One that can't be read here may be the server's own. If it is not, the answer says so.
  for (const GridSource* grid : {&config->carbon, &config->power_price}) {
    if (!grid->file.empty()) std::ignore = attach(grid->file);
  }
  return {};
}

Result<int> what_if(client::Client& client, const cli::Invocation& invocation) {
  Result<api::WhatIfRequest> request = cli::request_in<api::WhatIfRequest>(invocation);
  MUSTER_TRY(request);
  if (!invocation.words.empty()) request->config = invocation.words[0];
  MUSTER_TRY(attach_files(*request));
  return cli::print_report<api::WhatIf>(
      client, invocation, client.request("POST", "/v1/whatif", client::body_of(*request)), cli::what_if_text);
}

}  // namespace

cli::Command whatif_command() {
  return {.name = "whatif",
          .section = "Insight",
          .summary = "Replay this cluster's history under another configuration",
          .words = cli::Words::kOptional,
          .usage = "[FILE]",
          .flags = cli::flags_for(record_of(format::Tag<api::WhatIfRequest>{}),
                                  {{.name = "add", .value = "NODE=N"},
                                   {.name = "without", .value = "NODES"},
                                   {.name = "peers",
                                    .value = "FILE,...",
                                    .help = "Scenarios of other clusters; each job goes where --cluster auto "
                                            "would send it"},
                                   {.name = "spot"},
                                   {.name = "deadline", .value = "DURATION"},
                                   {.name = "optimize", .value = "carbon|cost"}},
                                  {cli::kSinceAWeekFlag, cli::kUntilFlag, cli::kJsonFlag, cli::kServerFlag}),
          .details =
              "It shows who would gain and who would lose, and how well a replay of the cluster as it is "
              "matches what really happened. FILE need not list the nodes. Nothing is changed. It is for "
              "operators.",
          .examples = {"muster whatif other.yaml --since 30d", "muster whatif --add n1=16",
                       "muster whatif --without 'n[60-64]'", "muster whatif --peers east.yaml",
                       "muster whatif --optimize carbon --deadline 24h"},
          .run = cli::with_client<what_if>};
}

}  // namespace muster::roles
