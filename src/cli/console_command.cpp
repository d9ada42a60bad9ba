#include "cli/commands.h"
#include "cli/terminal.h"
#include "format/api_security.h"

namespace muster::cli {
namespace {

Result<int> console(client::Client& client, const Invocation& invocation) {
  const Result<api::Ticket> ticket = client.call<api::Ticket>("POST", "/v1/tickets");
  MUSTER_TRY(ticket);
  invocation.has("json") ? print_json(*ticket) : print(ticket->url + "\n");
  return 0;
}

}  // namespace

Command console_command() {
  return {
      .name = "console",
      .section = "Insight",
      .summary = "Print a link that opens the web console as you",
      .flags = {kJsonFlag, kServerFlag},
      .details = "The link signs in once, within an hour. Whoever opens it first is you, so don't share it.",
      .examples = {"xdg-open $(muster console)"},
      .run = with_client<console>};
}

}  // namespace muster::cli
