#include "agent/agent.h"

#include <fmt/core.h>
#include <unistd.h>

#include "agent/devices.h"
#include "agent/membership.h"
#include "agent/output_reader.h"
#include "agent/task_start.h"
#include "agent/tasks.h"
#include "agent/uplink.h"
#include "format/units.h"
#include "model/version.h"
#include "net/socket_peer.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/log.h"
#include "os/process.h"
#include "os/users.h"
#include "protocol/endpoint.h"

namespace muster::agent {
namespace {

constexpr Duration kShareWatchInterval = 500ms;

// What is found and made before the agent goes to work.
struct Prepared {
  os::Fd lock;
  Folders folders;
  Membership membership;
  net::Endpoint server;
  NodeReport report;
  CgroupTree cgroups;
  std::optional<Devices> devices;
};

Result<Folders> make_folders(const std::string& state) {
  const Result<std::string> boot_id = os::read_file("/proc/sys/kernel/random/boot_id");
  MUSTER_TRY(boot_id);
  Folders folders{.state = state, .boot_id = std::string(format::trimmed(*boot_id))};
  for (const std::string& folder :
       {folders.supervisors(), folders.doors(), folders.records(), folders.output()}) {
    MUSTER_TRY(os::make_folders(folder, 0700));
  }
  return folders;
}

void survey(Prepared& node) {
  const NodeDeclaration& declared = node.membership.declared;
  NodeReport& report = node.report;
  report = {.agent_id = node.membership.id,
            .boot_id = node.folders.boot_id,
            .version = std::string(version()),
            .labels = declared.labels,
            .taints = declared.taints,
            .declared_address = declared.address};
  node.devices = Devices::survey(node.folders, declared, report);

  node.cgroups = CgroupTree::set_up("muster-" + node.membership.id, report.warnings);
  if (!os::is_root()) {
    report.only_user = os::own_uid();
    const auto account = os::find_account(os::own_uid());
    report.warnings.push_back(
        fmt::format("it runs only the jobs of {}", account ? account->user.name : "its own user"));
  }
  if (!raise_task_limits()) {
    report.warnings.emplace_back(
        "InfiniBand needs unlimited locked memory: start the agent under `ulimit -l unlimited`");
  }
}

// What was saved, with what is given now.
Result<Membership> membership_for(const Options& options, const Folders& folders) {
  Result<Membership> membership = Membership::load(options.state);
  MUSTER_TRY(membership);
  if (!options.server.empty()) {
    membership->server = options.server;
    membership->declared = {};
  }
  if (!options.token.empty()) membership->token = options.token;
  if (membership->server.empty()) {
    return fail(ErrorCode::kInvalid, "this agent has not joined a cluster",
                "run the command that `muster node join-command` prints on the server");
  }
  MUSTER_TRY(options.declare(membership->declared));
  MUSTER_TRY(validate(membership->declared));

  const std::string before = membership->name;
  if (!options.name.empty() || before.empty())
    membership->name = options.name.empty() ? os::host_name() : options.name;
  MUSTER_TRY(validate_name("node", membership->name));
  if (!before.empty() && before != membership->name && !os::list_folder(folders.records()).empty()) {
    return fail(ErrorCode::kConflict, fmt::format("this agent has jobs as node {}", before),
                "keep that name until they have ended");
  }
  return membership;
}

Result<Prepared> prepare(const Options& options) {
  Result<os::Fd> lock = os::claim_folder(options.state, "server or agent");
  MUSTER_TRY(lock);
  Result<Folders> folders = make_folders(options.state);
  MUSTER_TRY(folders);
  Result<Membership> membership = membership_for(options, *folders);
  MUSTER_TRY(membership);
  Result<net::Endpoint> server = protocol::parse_endpoint(membership->server, membership->token);
  if (!server && membership->token.empty())
    server.error().hint = "`muster node join-command` on the server prints it";
  MUSTER_TRY(server);

  Prepared node{.lock = std::move(*lock),
                .folders = std::move(*folders),
                .membership = std::move(*membership),
                .server = std::move(*server)};
  survey(node);
  return node;
}

}  // namespace

// Passes messages between the uplink and the parts that do the work.
class Agent::Parts {
 public:
  Parts(net::Loop& loop, Options options, Prepared node)
      : loop_(loop),
        options_(std::move(options)),
        node_(std::move(node)),
        tasks_(loop, node_.folders, node_.cgroups,
               {.on_adopted = std::bind_front(&Parts::go_to_work, this),
                .on_ended = std::bind_front(&Parts::tell_of_end, this)}),
        output_(loop, node_.folders, tasks_,
                [this](protocol::OutputChunk chunk) { uplink_.send(std::move(chunk)); }),
        uplink_(loop, node_.server, node_.membership.token,
                {.on_connected = std::bind_front(&Parts::say_hello, this),
                 .on_message = std::bind_front(&Parts::obey, this),
                 .on_down = std::bind_front(&Parts::on_down, this)}),
        heartbeat_(loop),
        share_watch_(loop),
        gpu_reader_(loop) {
    beat();
  }

  Parts(const Parts&) = delete;
  Parts& operator=(const Parts&) = delete;
  ~Parts() { ::unlink(socket_path().c_str()); }

  Result<> listen() {
    Result<net::Listener> listener = net::Listener::on_unix(
        loop_, socket_path(), [this](net::StreamPtr local) { uplink_.carry(std::move(local)); });
    MUSTER_TRY(listener);
    listener_.emplace(std::move(*listener));
    return {};
  }

 private:
  [[nodiscard]] std::string socket_path() const {
    return options_.state + std::string(protocol::kSocketName);
  }

  void go_to_work() {
    has_adopted_ = true;
    clear_up_devices();
    watch_shares();
    uplink_.dial();
  }

  // Until all supervisors have answered, a task that is not known may still run.
  void clear_up_devices() {
    if (has_adopted_) node_.devices->clear_up([this](const TaskId& task) { return tasks_.is_running(task); });
  }

  // Each supervisor knows its task's processes and its share, and judges for itself.
  void watch_shares() {
    if (node_.report.hardware.cards.empty()) return;
    share_watch_.after(kShareWatchInterval, [this] {
      if (!tasks_.any_shares_a_gpu()) {
        watch_shares();
        return;
      }
      gpu_reader_.run([nvml = node_.devices->nvml()] { return nvml.processes(); },
                      [this](std::vector<GpuProcess> processes) {
                        tasks_.tell_those_that_share({.processes = std::move(processes)});
                        watch_shares();
                      });
    });
  }

  void say_hello(const net::Peer& server) {
    protocol::Hello hello{.node = node_.membership.name, .report = node_.report, .running = tasks_.running()};
    hello.report.address = server.local_address.empty() ? "127.0.0.1" : server.local_address;
    hello.report.interfaces = net::interface_addresses();
    for (const auto& [task, ended] : tasks_.ended()) hello.ended.emplace_back(ended).sent = os::now();
    uplink_.send(std::move(hello));
    uplink_.send(protocol::Heartbeat{.gpus = readings_});
  }

  void obey(protocol::Message message) {
    std::visit(protocol::Overloaded{
                   [&](protocol::Welcome& welcome) { accept_welcome(welcome); },
                   [&](protocol::Launch& launch) { start_task(launch); },
                   [&](protocol::Halt& halt) { tasks_.pass_on(halt.task, message); },
                   [&](protocol::SendSignal& order) { tasks_.pass_on(order.task, message); },
                   [&](protocol::Retime& order) { tasks_.pass_on(order.task, message); },
                   [&](protocol::OpenStep& open) { uplink_.join(open.tunnel, tasks_.open_step(open)); },
                   [&](protocol::Forget& forget) { tasks_.forget(forget.task); },
                   [&](protocol::ReadOutput& read) { output_.read(read); },
                   [&](protocol::CancelRead& cancel) { output_.cancel(cancel.request); }, [](auto&) {}},
               message);
  }

  void accept_welcome(const protocol::Welcome& welcome) {
    Membership& membership = node_.membership;
    const bool same_cluster = welcome.cluster == membership.cluster;
    if (same_cluster && welcome.epoch < membership.epoch) {
      uplink_.drop(
          {.code = ErrorCode::kUnavailable, .message = "that server has been replaced by a later one"});
      return;
    }
    // Job ids begin again, so what was kept under them is somebody else's.
    if (!same_cluster) {
      os::remove_tree(node_.folders.output());
      std::ignore = os::make_folders(node_.folders.output(), 0700);
    }
    membership.cluster = welcome.cluster;
    membership.epoch = welcome.epoch;
    if (const Result<> saved = membership.save(options_.state); !saved)
      os::warn("{}", to_text(saved.error()));

    if (!joined_ || !trouble_.empty()) os::log("joined {} as node {}", membership.server, membership.name);
    joined_ = true;
    trouble_.clear();
    uplink_.settle();
    output_.keep_for(welcome.keep_output);
  }

  void start_task(protocol::Launch& launch) {
    const std::string& server_socket = node_.server.unix_path;
    launch.env["MUSTER_SERVER"] = "unix:" + (server_socket.empty() ? socket_path() : server_socket);
    if (tasks_.knows(launch.task)) return;
    clear_up_devices();
    if (const Result<> ready = node_.devices->prepare(launch, tasks_.cpus_taken())) {
      tasks_.launch(launch);
    } else {
      tasks_.refuse(launch.task, launch.mig ? Ending::kMigRefused : Ending::kNodeFault,
                    ready.error().message);
    }
  }

  void tell_of_end(protocol::Ended ended) {
    clear_up_devices();  // First, since the server will give the card out again.
    ended.sent = os::now();
    output_.task_ended(ended.task);
    uplink_.send(std::move(ended));
  }

  void on_down(const Error& why) {
    output_.cancel_all();
    if (!joined_ && why.code != ErrorCode::kUnavailable) {
      options_.on_refused(why);
    } else if (std::exchange(trouble_, why.message) != why.message) {
      os::warn("not connected to {}, and trying on: {}", node_.membership.server, to_text(why));
    }
  }

  // A GPU that hangs its driver delays the readings, but not the heartbeat. Only partitioning waits for it
  // here.
  void beat() {
    uplink_.send(protocol::Heartbeat{.gpus = readings_});
    heartbeat_.after(protocol::kHeartbeatInterval, [this] { beat(); });
    if (node_.report.hardware.cards.empty() || std::exchange(reading_gpus_, true)) return;
    gpu_reader_.run([nvml = node_.devices->nvml()] { return nvml.read(); },
                    [this](std::vector<GpuReading> readings) {
                      reading_gpus_ = false;
                      readings_ = std::move(readings);
                    });
  }

  net::Loop& loop_;
  Options options_;
  Prepared node_;
  Tasks tasks_;
  OutputReader output_;
  Uplink uplink_;
  std::optional<net::Listener> listener_;
  bool has_adopted_ = false;
  bool joined_ = false;
  std::string trouble_;  // The last that was logged.
  std::vector<GpuReading> readings_;
  bool reading_gpus_ = false;
  net::Timer heartbeat_;
  net::Timer share_watch_;
  net::Worker gpu_reader_;
};

Result<Agent> Agent::start(net::Loop& loop, Options options) {
  Result<Prepared> node = prepare(options);
  MUSTER_TRY(node);
  for (const std::string& warning : node->report.warnings) os::log("{}", warning);
  auto parts = std::make_unique<Parts>(loop, std::move(options), std::move(*node));
  MUSTER_TRY(parts->listen());
  return Agent(std::move(parts));
}

Agent::Agent(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
Agent::Agent(Agent&&) noexcept = default;
Agent::~Agent() = default;

}  // namespace muster::agent
