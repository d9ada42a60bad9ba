#pragma once

#include <string>
#include <vector>

#include "cli/command.h"
#include "server/server.h"

// The commands that need more than a client: the server's code, the agent's or the simulator's.
namespace muster::roles {

[[nodiscard]] cli::Command up_command();
[[nodiscard]] cli::Command server_command();
[[nodiscard]] cli::Command doctor_command();
[[nodiscard]] cli::Command sim_command();
[[nodiscard]] cli::Command whatif_command();
[[nodiscard]] cli::Command import_command();
[[nodiscard]] cli::Command link_command();
[[nodiscard]] std::vector<cli::Command> agent_commands();
[[nodiscard]] std::vector<cli::Command> backup_commands();

// What `up` and `server` share.
[[nodiscard]] std::vector<cli::Flag> server_flags();
[[nodiscard]] Result<server::Options> server_options(const cli::Invocation& invocation);
void reload_and_log(server::Server& server);

[[nodiscard]] Result<> link_slurm_commands(const std::string& folder, bool replace);

// The folder that --state names, or the default one for that role, as an absolute path.
[[nodiscard]] Result<std::string> state_folder(const cli::Invocation& invocation, std::string_view role);

}  // namespace muster::roles
