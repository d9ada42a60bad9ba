#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "cli/node_text.h"
#include "cli/terminal.h"
#include "format/config_file.h"
#include "model/text.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/log.h"
#include "os/process.h"
#include "protocol/endpoint.h"
#include "roles/local_agents.h"
#include "roles/logging.h"
#include "roles/roles.h"

namespace muster::roles {
namespace {

constexpr Duration kLastGrace = 5s;

// Then the terminal has sent Ctrl-C to the command too.
bool in_foreground() {
  const Result<os::Fd> terminal = os::open_file("/dev/tty", O_RDONLY);
  return terminal && ::tcgetpgrp(terminal->get()) == ::getpgrp();
}

Result<std::string> make_temporary_state() {
  const std::string chosen = os::variable("TMPDIR");
  Result<std::string> path = os::absolute_path((chosen.empty() ? "/tmp" : chosen) + "/muster-XXXXXX");
  MUSTER_TRY(path);
  // Other users may need to reach the socket.
  if (::mkdtemp(path->data()) == nullptr || ::chmod(path->c_str(), 0755) != 0)
    return os::cannot("make a folder like", *path);
  return path;
}

// A whole cluster on this machine, until it is stopped or for the length of one command.
class Up {
 public:
  Up(server::Options options, std::vector<std::string> command, bool own_state)
      : options_(std::move(options)), command_(std::move(command)), own_state_(own_state) {
    options_.on_change = [this] { review(); };
    options_.on_deposed = [this](const Error& why) {
      status_ = fail(why.code, why.message, "running jobs go on, and the next `muster up` takes them over");
      loop_.stop();
    };
  }

  Result<int> run() {
    Result<server::Server> server = server::Server::start(loop_, options_);
    MUSTER_TRY(server);
    LocalAgents agents(loop_, options_.state, [this](const std::string& name) { agent_ended(name); });
    MUSTER_TRY(agents.match(server->cluster()));
    server_ = &*server;
    agents_ = &agents;
    loop_.run();
    server_ = nullptr;
    agents_ = nullptr;
    return status_;
  }

  [[nodiscard]] bool has_left_machines() const { return has_left_machines_; }

 private:
  enum class Phase : std::uint8_t { kStarting, kServing, kEndingJobs };

  [[nodiscard]] std::string address() const {
    return fmt::format("unix:{}{}", options_.state, protocol::kSocketName);
  }

  void review() {
    if (phase_ == Phase::kEndingJobs && server_->cancel_all(kLastGrace)) loop_.stop();
    if (const Result<> matched = agents_->match(server_->cluster()); !matched) warn_once(matched.error());
    if (phase_ != Phase::kStarting || !agents_->all_joined(server_->cluster())) return;
    phase_ = Phase::kServing;
    if (command_.empty()) {
      greet();
    } else if (const Result<> started = start_command(); !started) {
      cli::report(started.error());
      end_jobs(127);
    }
  }

  void warn_once(const Error& error) {
    if (std::exchange(last_warning_, error.message) != error.message) os::warn("{}", to_text(error));
  }

  void greet() const {
    std::vector<api::Node> nodes;
    for (const control::NodeStatus& status : server_->cluster().nodes("", SIZE_MAX)) {
      nodes.push_back(api::view_of(*status.node, status.use, status.tasks, {}));
    }
    const std::string how_to_find = own_state_ ? fmt::format("  export MUSTER_SERVER='{}'\n", address()) : "";
    cli::print(fmt::format(
        "{}\nmuster is up, with its state in {}. In another terminal, try:\n{}  muster run -- hostname\n",
        cli::nodes_table(nodes, os::now(), cli::terminal_width()), options_.state, how_to_find));
    if (const Result<std::string> link = server_->console_link())
      cli::print(fmt::format("or open the console, with a link that signs in once:\n  {}\n", *link));
  }

  Result<> start_command() {
    const std::string bin = options_.state + "/bin";
    const Result<std::string> self = os::own_program();
    MUSTER_TRY(self);
    MUSTER_TRY(link_slurm_commands(bin, /*replace=*/true));
    ::unlink((bin + "/muster").c_str());
    if (::symlink(self->c_str(), (bin + "/muster").c_str()) != 0) return os::cannot("make a link in", bin);

    // In our own environment, since the command itself is looked up on our PATH.
    ::setenv("PATH", (bin + ":" + os::variable("PATH")).c_str(), 1);
    Environment env = os::environment();
    env["MUSTER_SERVER"] = address();
    env.erase("MUSTER_TOKEN");
    Result<os::Child> child =
        os::spawn({.program = command_[0], .arguments = command_, .env = std::move(env)});
    MUSTER_TRY(child);
    command_pid_ = child->pid;
    command_ended_.emplace(loop_, std::move(child->ended)).when_readable([this] {
      end_jobs(os::reap(std::exchange(command_pid_, 0)));
    });
    return {};
  }

  void end_jobs(int status) {
    status_ = status;
    phase_ = Phase::kEndingJobs;
    const Duration release = pools_with_machines().empty() ? 0s : 5min;
    patience_.after(kLastGrace + 10s + release, [this] {
      const std::vector<std::string> pools = pools_with_machines();
      has_left_machines_ = !pools.empty();
      if (has_left_machines_)
        os::warn("machines of {} may still run; `muster up --state {}` releases them", listed(pools),
                 options_.state);
      os::warn("stopping, though some jobs have yet to end");
      loop_.stop();
    });
    review();
  }

  [[nodiscard]] std::vector<std::string> pools_with_machines() const {
    std::vector<std::string> names;
    for (const PoolStatus& pool : server_->cluster().pools(os::now())) {
      if (pool.is_rented && pool.starting + pool.up + pool.stopping > 0) names.push_back(pool.name);
    }
    return names;
  }

  void agent_ended(const std::string& name) {
    if (phase_ == Phase::kStarting) {
      status_ = fail(ErrorCode::kSystem, fmt::format("the agent of node {} could not start", name));
      loop_.stop();
      return;
    }
    os::warn("the agent of node {} has ended, and will be started again", name);
    restart_.after(1s, [this] { review(); });
  }

  void signalled(int number) {
    if (command_pid_ != 0) {
      if (number != SIGINT || !in_foreground()) ::kill(command_pid_, number);
    } else if (number == SIGHUP && command_.empty() && !options_.config_file.empty()) {
      reload_and_log(*server_);
    } else if (phase_ != Phase::kEndingJobs) {
      os::log("stopped; running jobs go on, and the next `muster up` takes them over");
      if (!command_.empty()) status_ = 128 + number;
      loop_.stop();
    }
  }

  net::Loop loop_;
  server::Options options_;
  std::vector<std::string> command_;
  bool own_state_;
  net::Signals signals_{loop_, {SIGINT, SIGTERM, SIGHUP}, [this](int number) { signalled(number); }};
  server::Server* server_ = nullptr;  // Both only while `run` runs.
  LocalAgents* agents_ = nullptr;
  Phase phase_ = Phase::kStarting;
  pid_t command_pid_ = 0;
  std::optional<net::Watch> command_ended_;
  net::Timer restart_{loop_};
  net::Timer patience_{loop_};
  std::string last_warning_;
  bool has_left_machines_ = false;
  Result<int> status_ = 0;
};

Result<int> up(const cli::Invocation& invocation) {
  const bool for_command = !invocation.words.empty();
  MUSTER_TRY(set_up_log(invocation, "up", /*quiet=*/for_command));
  os::raise_open_file_limit();
  Result<server::Options> options = server_options(invocation);
  MUSTER_TRY(options);
  options->default_listen = {fmt::format("127.0.0.1:{}", format::kDefaultPort), "127.0.0.1:0"};
  if (for_command && options->listen.empty()) options->listen = "127.0.0.1:0";

  const bool temporary = for_command && !invocation.has("state");
  const Result<std::string> state = temporary ? make_temporary_state() : options->state;
  MUSTER_TRY(state);
  options->state = *state;
  Up cluster(std::move(*options), invocation.words, invocation.has("state"));
  Result<int> status = cluster.run();
  if (temporary && !cluster.has_left_machines()) os::remove_tree(*state);
  return status;
}

}  // namespace

cli::Command up_command() {
  return {
      .name = "up",
      .section = "Setting up",
      .summary = "Run a whole cluster on this machine",
      .words = cli::Words::kProgram,
      .usage = "[-- COMMAND...]",
      .flags = server_flags(),
      .details =
          "It finds the machine's CPUs, memory and GPUs, or starts an agent for each node that the "
          "configuration "
          "lists. With a command, it runs that against a temporary cluster, cancels what is left, and exits "
          "with the command's status.",
      .examples = {"muster up",
                   "muster up --config examples/two-nodes.yaml -- muster run --gpus 16 -- hostname"},
      .run = up};
}

}  // namespace muster::roles
