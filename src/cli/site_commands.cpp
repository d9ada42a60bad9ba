// Tokens, the configuration and the server's status.
#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "format/config_file.h"
#include "format/slurm_topology.h"
#include "model/config_doubts.h"
#include "model/policy.h"
#include "model/text.h"
#include "os/clock.h"
#include "os/files.h"

namespace muster::cli {
namespace {

using client::Client;

Result<int> status(Client& client, const Invocation& invocation) {
  const Result<api::Status> status = client.call<api::Status>("GET", "/v1/status");
  MUSTER_TRY(status);
  Details details;
  details.add("Version", status->version).add("Address", status->address);
  details.add("You are", status->user + (status->admin ? ", an administrator" : ""));
  details.add("Store",
              status->storage_error.empty() ? "working, in " + status->store : status->storage_error);
  invocation.has("json") ? print_json(*status) : print("Server\n" + details.text());
  return status->storage_error.empty() ? 0 : 1;
}

Result<int> create_token(Client& client, const Invocation& invocation) {
  api::TokenRequest request;
  MUSTER_TRY(invocation.apply_to(request));
  const Result<api::Token> token = client.call<api::Token>("POST", "/v1/tokens", client::body_of(request));
  MUSTER_TRY(token);
  invocation.has("json") ? print_json(*token) : print(token->token.value_or("") + "\n");
  return 0;
}

Result<int> list_tokens(Client& client, const Invocation& invocation) {
  const Result<api::TokenList> list = client.call<api::TokenList>("GET", "/v1/tokens");
  MUSTER_TRY(list);
  Table table({{.title = "ID"}, {.title = "USER"}, {.title = "CREATED"}, {.title = "NOTE", .cut_to = 10}});
  for (const api::Token& token : list->tokens)
    table.add({token.id, token.user, os::local_time(token.created), token.note});
  if (invocation.has("json")) {
    print_json(list->tokens);
  } else {
    list->tokens.empty() ? note("there are no tokens") : print(table.render(terminal_width()));
  }
  return 0;
}

Result<int> revoke_token(Client& client, const Invocation& invocation) {
  const Result<api::Token> token =
      client.call<api::Token>("DELETE", "/v1/tokens/" + net::url_encode(invocation.words[0]));
  MUSTER_TRY(token);
  if (invocation.has("json")) print_json(*token);
  return 0;
}

Result<int> check_config(const Invocation& invocation) {
  const std::string& file = invocation.words[0];
  const Result<Config> config =
      format::load_config(file, [](const std::string& path) { return os::read_file(path); });
  MUSTER_TRY(config);
  std::int64_t nodes = 0;
  for (const NodeEntry& entry : config->nodes) nodes += std::ssize(entry.names.names);
  if (invocation.has("json")) {
    print_json(*config);
  } else {
    print(fmt::format("{} is valid: {} and {}\n", file, counted(nodes, "declared node"),
                      counted(static_cast<std::int64_t>(count_queues(config->queues)), "queue")));
  }
  for (const std::string& doubt : doubts_about(*config)) note("unless other nodes join: " + doubt);
  return 0;
}

Result<int> reload_config(Client& client, const Invocation& invocation) {
  const Result<api::Reloaded> reloaded = client.call<api::Reloaded>("POST", "/v1/config/reload");
  MUSTER_TRY(reloaded);
  invocation.has("json") ? print_json(*reloaded) : print(fmt::format("reloaded {}\n", reloaded->file));
  for (const std::string& warning : reloaded->warnings) note(warning);
  return 0;
}

}  // namespace

std::vector<Command> site_commands() {
  return {
      {.name = "status",
       .section = "The server",
       .summary = "Show whether the server works, and who it takes you for",
       .flags = {kJsonFlag, kServerFlag},
       .examples = {"muster status"},
       .run = with_client<status>},
      {.name = "config check",
       .section = "The server",
       .summary = "Check a configuration file, and name every problem",
       .words = Words::kOne,
       .usage = "FILE",
       .flags = {{.name = "json", .help = "Print the configuration as it is understood, with its defaults"}},
       .examples = {"muster config check cluster.yaml"},
       .run = check_config},
      {.name = "config reload",
       .section = "The server",
       .summary = "Have the server read its configuration file again",
       .flags = {kJsonFlag, kServerFlag},
       .details = "A faulty file changes nothing. SIGHUP does the same, and logs the result.",
       .examples = {"muster config reload"},
       .run = with_client<reload_config>},
      {.name = "token create",
       .section = "The server",
       .summary = "Make a token for reaching the server over the network",
       .flags = flags_for(record_of(format::Tag<api::TokenRequest>{}),
                          {{.name = "user", .value = "USER"}, {.name = "note", .value = "TEXT"}},
                          {kJsonFlag, kServerFlag}),
       .details = "It is printed once. On the other machine, put it in MUSTER_TOKEN and the server's address "
                  "in MUSTER_SERVER.",
       .examples = {"muster token create --note laptop"},
       .run = with_client<create_token>},
      {.name = "token list",
       .section = "The server",
       .summary = "List your tokens, or all as an administrator",
       .flags = {kJsonFlag, kServerFlag},
       .examples = {"muster token list"},
       .run = with_client<list_tokens>},
      {.name = "token revoke",
       .section = "The server",
       .summary = "Revoke a token",
       .words = Words::kOne,
       .usage = "ID",
       .flags = {kJsonFlag, kServerFlag},
       .examples = {"muster token revoke 3f9a0c27b1d4"},
       .run = with_client<revoke_token>},
  };
}

}  // namespace muster::cli
