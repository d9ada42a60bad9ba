#pragma once

#include <vector>

#include "cli/command.h"
#include "client/client.h"

// The commands that only talk to a server.
namespace muster::cli {

inline constexpr Flag kJsonFlag{.name = "json", .help = "Print JSON"};
inline constexpr Flag kServerFlag{
    .name = "server",
    .value = "ADDRESS",
    .help = "unix:PATH or HOST[:PORT]; default: MUSTER_SERVER, else your login's, else this machine's"};

inline constexpr Flag kLabelFlag{.name = "label",
                                 .help = "Begin each line of a gang with its rank, as on a terminal"};

inline constexpr Flag kTtyFlag{.name = "tty", .help = "Give it a terminal, as for a shell"};

// Makes a command of a function that needs a client.
template <Result<int> (*Body)(client::Client&, const Invocation&)>
Result<int> with_client(const Invocation& invocation) {
  net::Loop loop;
  Result<client::Client> client = client::Client::find(loop, invocation.text("server"));
  MUSTER_TRY(client);
  return Body(*client, invocation);
}

inline constexpr Flag kClusterFlag{
    .name = "cluster", .value = "NAME", .help = "The peer whose jobs are meant; or write NAME:ID"};

// Likewise for one whose words are jobs. It is run once for each cluster that they are of, and without words
// for that of --cluster.
using ClientBody = Result<int> (*)(client::Client&, const Invocation&);
[[nodiscard]] Result<int> in_each_cluster(const Invocation& invocation, ClientBody body);
template <ClientBody Body>
Result<int> across_clusters(const Invocation& invocation) {
  return in_each_cluster(invocation, Body);
}

// Words such as `12`, `12_3` and `4,5`.
[[nodiscard]] Result<std::vector<JobRef>> job_refs(const Invocation& invocation);
// Posts to that route of each job that the words name.
[[nodiscard]] Result<int> change_each(client::Client& client, const Invocation& invocation,
                                      std::string_view action, const std::string& body = {});
// Runs the job's command as a step on our terminal.
[[nodiscard]] Result<int> run_on_terminal(client::Client& client, JobSpec spec);

[[nodiscard]] std::string join_command(const api::Join& join);

[[nodiscard]] std::vector<Command> submit_commands();
[[nodiscard]] std::vector<Command> job_commands();
[[nodiscard]] std::vector<Command> step_commands();
[[nodiscard]] std::vector<Command> sharing_commands();
[[nodiscard]] std::vector<Command> node_commands();
[[nodiscard]] std::vector<Command> site_commands();
[[nodiscard]] std::vector<Command> login_commands();
[[nodiscard]] std::vector<Command> secret_commands();
[[nodiscard]] std::vector<Command> audit_commands();
[[nodiscard]] Command capacity_command();
[[nodiscard]] std::vector<Command> usage_commands();
[[nodiscard]] std::vector<Command> service_commands();
[[nodiscard]] std::vector<Command> pipeline_commands();
[[nodiscard]] std::vector<Command> reach_commands();
[[nodiscard]] Command forward_command();
[[nodiscard]] Command top_command();
[[nodiscard]] Command console_command();

}  // namespace muster::cli
