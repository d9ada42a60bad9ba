#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/node_text.h"
#include "cli/terminal.h"
#include "cli/topology_text.h"
#include "format/api_security.h"
#include "format/ranges.h"
#include "model/text.h"
#include "os/clock.h"

namespace muster::cli {
namespace {

using client::Client;

Result<int> list(Client& client, const Invocation& invocation) {
  if (!invocation.words.empty()) {
    const Result<api::Node> node = client.call<api::Node>("GET", Client::node_path(invocation.words[0]));
    MUSTER_TRY(node);
    invocation.has("json") ? print_json(*node) : print(node_details(*node, os::now()));
    return 0;
  }
  const Result<std::vector<api::Node>> nodes = client.nodes();
  MUSTER_TRY(nodes);
  if (invocation.has("json")) {
    print_json(*nodes);
  } else if (nodes->empty()) {
    note("no node has joined; `muster node join-command` prints how one does");
  } else if (invocation.has("topology")) {
    if (nodes->front().domains.empty())
      return fail(ErrorCode::kNotFound, "the cluster has no levels",
                  "list them under `topology` in the configuration");
    print(topology_tree(*nodes, terminal_width()));
  } else {
    print(nodes_table(*nodes, os::now(), terminal_width()));
  }
  return 0;
}

Result<int> change_nodes(Client& client, const Invocation& invocation, std::string_view method,
                         std::string_view action, const std::string& body = {}) {
  const Result<std::vector<std::string>> names = format::parse_host_list(joined(invocation.words, ","));
  MUSTER_TRY(names);
  std::vector<api::Node> changed;
  for (const std::string& name : *names) {
    Result<api::Node> node =
        client.call<api::Node>(method, Client::node_path(name) + std::string(action), body);
    if (node) {
      changed.push_back(std::move(*node));
    } else if (node.error().code == ErrorCode::kNotFound || node.error().code == ErrorCode::kConflict) {
      report(node.error());  // About this node alone.
    } else {
      return std::unexpected(node.error());
    }
  }
  if (invocation.has("json")) print_json(changed);
  return changed.size() == names->size() ? 0 : 1;
}

Result<int> drain(Client& client, const Invocation& invocation) {
  return change_nodes(client, invocation, "POST", "/drain",
                      client::body_of(api::DrainRequest{.reason = invocation.text("reason")}));
}

Result<int> resume(Client& client, const Invocation& invocation) {
  return change_nodes(client, invocation, "POST", "/resume");
}
Result<int> clear(Client& client, const Invocation& invocation) {
  return change_nodes(client, invocation, "POST", "/clear");
}

Result<int> lost(Client& client, const Invocation& invocation) {
  return change_nodes(client, invocation, "POST", "/lost");
}

Result<int> reboot(Client& client, const Invocation& invocation) {
  api::RebootRequest request;
  MUSTER_TRY(invocation.apply_to(request));
  Result<std::vector<std::string>> names = format::parse_host_list(joined(invocation.words, ","));
  MUSTER_TRY(names);
  request.nodes.names = std::move(*names);
  const Result<api::NodePage> page =
      client.call<api::NodePage>("POST", "/v1/reboots", client::body_of(request));
  MUSTER_TRY(page);
  invocation.has("json") ? print_json(page->nodes)
                         : print(nodes_table(page->nodes, os::now(), terminal_width()));
  return 0;
}

Result<int> remove(Client& client, const Invocation& invocation) {
  return change_nodes(client, invocation, "DELETE", "");
}

Result<int> revoke(Client& client, const Invocation& invocation) {
  return change_nodes(client, invocation, "POST", "/revoke");
}

Result<int> print_join_command(Client& client, const Invocation& invocation) {
  api::JoinQuery query;
  MUSTER_TRY(invocation.apply_to(query));
  if (invocation.has("revoke_earlier")) MUSTER_TRY(client.call<api::Join>("DELETE", "/v1/join"));
  const Result<api::Join> join = client.call<api::Join>("GET", "/v1/join" + client::query_of(query));
  MUSTER_TRY(join);
  invocation.has("json") ? print_json(*join) : print(join_command(*join) + "\n");
  return 0;
}

}  // namespace

std::string join_command(const api::Join& join) {
  const std::string_view quote = join.server.contains('[') ? "'" : "";
  return fmt::format("muster agent --server {0}{1}{0} --token {2}", quote, join.server, join.token);
}

std::vector<Command> node_commands() {
  return {
      {.name = "nodes",
       .section = "Nodes",
       .summary = "List nodes with what is allocated of each, or show one",
       .words = Words::kOptional,
       .usage = "[NODE]",
       .flags = {{.name = "topology", .help = "Draw the domains as a tree, with what each has free"},
                 kJsonFlag,
                 kServerFlag},
       .details = "GPUs are stranded if they are free, but of no use to the jobs that have come lately.",
       .examples = {"muster nodes", "muster nodes n3", "muster nodes --topology"},
       .run = with_client<list>},
      {.name = "node drain",
       .section = "Nodes",
       .summary = "Give nodes no new work, and let what runs there finish",
       .words = Words::kOneOrMore,
       .usage = "NODE...",
       .flags = flags_for(record_of(format::Tag<api::DrainRequest>{}), {{.name = "reason", .value = "TEXT"}},
                          {kJsonFlag, kServerFlag}),
       .examples = {"muster node drain 'n[3-4]' --reason 'new driver'"},
       .run = with_client<drain>},
      {.name = "node resume",
       .section = "Nodes",
       .summary = "Let drained nodes take work again",
       .words = Words::kOneOrMore,
       .usage = "NODE...",
       .flags = {kJsonFlag, kServerFlag},
       .examples = {"muster node resume 'n[3-4]'"},
       .run = with_client<resume>},
      {.name = "node reboot",
       .section = "Nodes",
       .summary = "Drain and reboot nodes, a few at a time",
       .words = Words::kOneOrMore,
       .usage = "NODE...",
       .flags = flags_for(record_of(format::Tag<api::RebootRequest>{}),
                          {{.name = "at_once", .value = "N"}, {.name = "reason", .value = "TEXT"}},
                          {kJsonFlag, kServerFlag}),
       .details =
           "Each runs the configuration's reboot hook once it is empty, and is back when its checks pass. "
           "One that does not come back keeps its turn. `muster node resume` takes nodes out of the wave.",
       .examples = {"muster node reboot 'n[1-64]' --at-once 4 --reason 'new driver'"},
       .run = with_client<reboot>},
      {.name = "node clear",
       .section = "Nodes",
       .summary = "Forget the evidence against nodes' GPUs, as after a reset",
       .words = Words::kOneOrMore,
       .usage = "NODE...",
       .flags = {kJsonFlag, kServerFlag},
       .examples = {"muster node clear n3"},
       .run = with_client<clear>},
      {.name = "node lost",
       .section = "Nodes",
       .summary = "Requeue the jobs of nodes that are down, without waiting for them",
       .words = Words::kOneOrMore,
       .usage = "NODE...",
       .flags = {kJsonFlag, kServerFlag},
       .details = "If a node is only cut off, its jobs then run twice until it returns.",
       .examples = {"muster node lost 'n[17-32]'"},
       .run = with_client<lost>},
      {.name = "node remove",
       .section = "Nodes",
       .summary = "Forget nodes that are down for good",
       .words = Words::kOneOrMore,
       .usage = "NODE...",
       .flags = {kJsonFlag, kServerFlag},
       .examples = {"muster node remove n4"},
       .run = with_client<remove>},
      {.name = "node revoke",
       .section = "Nodes",
       .summary = "Cut off nodes that can no longer be trusted, and requeue their jobs",
       .words = Words::kOneOrMore,
       .usage = "NODE...",
       .flags = {kJsonFlag, kServerFlag},
       .details = "What runs there goes on, out of reach, with the secrets that it has. To return, a node "
                  "needs `muster node resume` and a join token.",
       .examples = {"muster node revoke n4"},
       .run = with_client<revoke>},
      {.name = "node join-command",
       .section = "Nodes",
       .summary = "Print the command with which a machine joins",
       .flags =
           flags_for(record_of(format::Tag<api::JoinQuery>{}), {{.name = "expires", .value = "DURATION"}},
                     {{.name = "revoke_earlier", .help = "First revoke every join token so far"},
                      kJsonFlag,
                      kServerFlag}),
       .details = "Any number of machines can join with its token until that expires. Each then has a "
                  "credential of its own.",
       .examples = {"muster node join-command", "muster node join-command --expires 10m"},
       .run = with_client<print_join_command>},
  };
}

}  // namespace muster::cli
