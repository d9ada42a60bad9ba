#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <span>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "cli/completion.h"
#include "os/memory.h"
#include "roles/roles.h"
#include "slurm/commands.h"

namespace muster {
namespace {

std::vector<cli::Command> all_commands() {
  std::vector<cli::Command> all;
  for (const std::vector<cli::Command>& part :
       {cli::submit_commands(),
        cli::job_commands(),
        cli::step_commands(),
        std::vector{cli::forward_command()},
        cli::pipeline_commands(),
        cli::service_commands(),
        cli::sharing_commands(),
        cli::reach_commands(),
        cli::node_commands(),
        std::vector{cli::console_command(), cli::top_command()},
        cli::usage_commands(),
        std::vector{cli::capacity_command(), roles::whatif_command()},
        cli::login_commands(),
        cli::secret_commands(),
        cli::audit_commands(),
        cli::site_commands(),
        roles::backup_commands(),
        std::vector{roles::up_command(), roles::server_command()},
        roles::agent_commands(),
        std::vector{roles::doctor_command(), roles::sim_command(), roles::import_command(),
                    roles::link_command(), cli::completion_command()}}) {
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

// If one were closed, the next file that we open would get its number, and our messages with it.
void open_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0) std::ignore = ::open("/dev/null", O_RDWR);
  }
}

// Every user of this machine can read a command line.
void hide_token(std::span<char*> arguments) {
  for (std::string_view before; char* argument : arguments) {
    const std::string_view word = argument;
    if (before == "--token" || word.starts_with("--token="))
      std::ranges::fill_n(argument, std::ssize(word), '*');
    before = word;
  }
}

}  // namespace
}  // namespace muster

int main(int count, char** arguments) {
  muster::open_standard_streams();
  // A closed pipe and a file that is too large are errors to handle where they happen.
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);
  const std::vector<std::string> words(arguments + 1, arguments + count);
  const std::string_view called = count > 0 ? arguments[0] : "";
  if (const std::optional<int> status = muster::slurm::run(called.substr(called.rfind('/') + 1), words))
    return *status;
  if (const auto status =
          words.empty() ? std::nullopt : muster::slurm::run(words[0], std::span(words).subspan(1)))
    return *status;
  if (!words.empty() && (words[0] == "agent" || words[0] == "doctor"))
    muster::hide_token({arguments, arguments + count});
  if (!words.empty() && words[0] == "server") muster::os::prefer_larger_caches(arguments);
  if (!words.empty() && (words[0] == "server" || words[0] == "sim")) muster::os::prefer_huge_pages();
  return muster::cli::run(muster::all_commands(), words);
}
