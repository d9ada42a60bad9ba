#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "cli/completion.h"
#include "roles/roles.h"

namespace muster {
namespace {

std::vector<cli::Command> all_commands() {
  std::vector<cli::Command> all;
  for (const std::vector<cli::Command>& part :
       {cli::submit_commands(), cli::job_commands(), cli::node_commands(), cli::site_commands(),
        std::vector{roles::up_command(), roles::server_command()}, roles::agent_commands(),
        std::vector{cli::completion_command()}}) {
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

}  // namespace
}  // namespace muster

int main(int count, char** arguments) {
  muster::open_standard_streams();
  // A closed pipe and a file that is too large are errors to handle where they happen.
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);
  return muster::cli::run(muster::all_commands(), std::vector<std::string>(arguments + 1, arguments + count));
}
