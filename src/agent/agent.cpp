#include "agent/agent.h"

#include <fmt/core.h>
#include <unistd.h>

#include "agent/data_cache.h"
#include "agent/devices.h"
#include "agent/liaison.h"
#include "agent/membership.h"
#include "agent/notice_watch.h"
#include "agent/output_reader.h"
#include "agent/quarters.h"
#include "agent/task_start.h"
#include "agent/tasks.h"
#include "agent/vetting.h"
#include "format/units.h"
#include "model/version.h"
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
            .generation = NodeReport::kGeneration,
            .labels = declared.labels,
            .taints = declared.taints,
            .declared_address = declared.address};
  node.devices = Devices::survey(node.folders, declared, report);

  node.cgroups =
      CgroupTree::set_up("muster-" + node.membership.id, !report.hardware.cards.empty(), report.warnings);
  if (!report.hardware.cards.empty() && !node.cgroups.can_fence_devices()) {
    report.warnings.emplace_back(
        "a job can open GPUs that are not its own: that takes root, and cgroup v2 with BPF or v1's devices");
  }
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
    membership->other_servers.clear();
  }
  if (const std::string token = options.token.empty() ? membership->token : options.token; !token.empty())
    MUSTER_TRY(membership->take_token(token));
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
  Result<net::Endpoint> server = membership->endpoint_at(membership->server);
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

// Passes messages between the liaison and the parts that do the work.
class Agent::Parts final : Workplace {
 public:
  Parts(net::Loop& loop, Options options, Prepared node)
      : loop_(loop),
        options_(std::move(options)),
        node_(std::move(node)),
        quarters_(loop, node_.folders, node_.membership.id),
        data_(loop, node_.folders),
        tasks_(loop, node_.folders, node_.cgroups,
               {.on_adopted = std::bind_front(&Parts::go_to_work, this),
                .on_ended = std::bind_front(&Parts::take_end, this),
                .on_activity =
                    [this](const protocol::Activity& activity) { liaison_.uplink().send(activity); }}),
        output_(loop, node_.folders, tasks_,
                [this](protocol::OutputChunk chunk) { liaison_.uplink().send(std::move(chunk)); }),
        checks_(loop, node_.folders, node_.membership.name, [this] { liaison_.tell_of_health(health()); }),
        gpus_(loop, node_.folders, node_.devices->nvml(), node_.report.hardware.cards.get(),
              {.on_change = [this] { liaison_.tell_of_health(health()); },
               .on_round = [this](GpuSet idle) { tasks_.tell_those_that_are_watched({.cards = idle}); }}),
        vetting_(tasks_, checks_, gpus_,
                 {.start = std::bind_front(&Parts::start_task, this),
                  .on_ended = [this](const protocol::Ended& ended) { liaison_.tell_of_end(ended); },
                  .hang_up =
                      [this](const protocol::OpenStep& step) {
                        liaison_.uplink().send(protocol::TunnelData{.tunnel = step.tunnel});
                      }}),
        liaison_(loop, *this, node_.membership, node_.server),
        notices_(loop, std::bind_front(&Parts::heed_notice, this)),
        share_watch_(loop),
        share_reader_(loop, net::Worker::AtEnd::kAbandon) {}
  Parts(const Parts&) = delete;
  Parts& operator=(const Parts&) = delete;
  ~Parts() override { ::unlink(socket_path().c_str()); }

  Result<> listen() {
    Result<net::Listener> listener = net::Listener::on_unix(
        loop_, socket_path(), [this](net::StreamPtr local) { liaison_.uplink().carry(std::move(local)); });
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
    for (const auto& [task, ended] : tasks_.ended()) take_end(ended);
    clear_up();
    watch_shares();
    liaison_.start();
  }

  // Until all supervisors have answered, a task that is not known may still run.
  void clear_up() {
    if (!has_adopted_) return;
    const auto is_running = [this](const TaskId& task) { return tasks_.is_running(task); };
    node_.devices->clear_up(is_running);
    quarters_.clear_up(is_running);
  }

  void sweep_data(bool must_tell) {
    if (!data_.has_been_used()) return;
    std::vector<std::string> keys =
        data_.sweep([this](const TaskId& task) { return tasks_.is_running(task); });
    std::ranges::sort(keys);
    if (std::exchange(cached_, keys) != keys || must_tell)
      liaison_.uplink().send(protocol::Cached{.keys = std::move(keys)});
  }

  // Each supervisor knows its task's processes and its share, and judges for itself.
  void watch_shares() {
    if (node_.report.hardware.cards.empty()) return;
    share_watch_.after(kShareWatchInterval, [this] {
      if (!tasks_.any_shares_a_gpu()) {
        watch_shares();
        return;
      }
      share_reader_.run([nvml = node_.devices->nvml()] { return nvml.processes(); },
                        [this](std::vector<GpuProcess> processes) {
                          tasks_.tell_those_that_share({.processes = std::move(processes)});
                          watch_shares();
                        });
    });
  }

  // The server stops whole gangs. Without it, the tasks here must still get their chance to save.
  void heed_notice() {
    liaison_.tell_of_health(health());
    if (!liaison_.uplink().is_connected()) stop_all_tasks();
  }

  void stop_all_tasks() {
    for (const TaskId& task : vetting_.running()) {
      protocol::Message order = protocol::Halt{.task = task, .as_launched = true};
      vetting_.pass_on(task, order);
    }
  }

  [[nodiscard]] NodeHealth health() const {
    NodeHealth health{.reclaim_at = notices_.reclaim_at()};
    gpus_.add_to(health);
    checks_.add_to(health);
    return health;
  }

  [[nodiscard]] NodeReport report() const override {
    NodeReport report = node_.report;
    report.health = health();
    return report;
  }
  [[nodiscard]] std::vector<GpuReading> readings() const override { return gpus_.readings(); }
  [[nodiscard]] bool knows(const TaskId& task) const override { return vetting_.knows(task); }
  [[nodiscard]] std::vector<TaskId> running() const override { return vetting_.running(); }
  [[nodiscard]] std::vector<protocol::Ended> ended() const override { return vetting_.ended(); }
  void disconnected() override {
    output_.cancel_all();
    if (notices_.reclaim_at()) stop_all_tasks();
  }
  void refused(const Error& why) override { options_.on_refused(why); }

  void obey(protocol::Message& order) override {
    std::visit(protocol::Overloaded{
                   [&](protocol::Launch& launch) { vetting_.launch(std::move(launch)); },
                   [&](protocol::Halt& halt) { vetting_.pass_on(halt.task, order); },
                   [&](protocol::SendSignal& signal) { vetting_.pass_on(signal.task, order); },
                   [&](protocol::Retime& retime) { vetting_.pass_on(retime.task, order); },
                   [&](protocol::OpenStep& open) {
                     if (!vetting_.holds_back(open))
                       liaison_.uplink().join(open.tunnel, tasks_.open_step(open));
                   },
                   [&](protocol::OpenPort& open) { liaison_.uplink().open_port(open); },
                   [&](protocol::Forget& forget) { vetting_.forget(forget.task); },
                   [&](protocol::Care& care) {
                     gpus_.follow(care);
                     checks_.follow(care);
                     notices_.follow(care.notice);
                   },
                   [&](protocol::ReadOutput& read) { output_.read(read); },
                   [&](protocol::CancelRead& cancel) { output_.cancel(cancel.request); }, [](auto&) {}},
               order);
  }

  void joined(const Membership& membership, const protocol::Welcome& welcome, bool is_new_cluster) override {
    // Job ids begin again, so what was kept under them is somebody else's.
    if (is_new_cluster) {
      os::remove_tree(node_.folders.output());
      std::ignore = os::make_folders(node_.folders.output(), 0700);
    }
    if (const Result<> saved = membership.save(options_.state); !saved)
      os::warn("{}", to_text(saved.error()));
    output_.keep_for(welcome.keep_output);
    sweep_data(/*must_tell=*/true);
  }

  void start_task(protocol::Launch& launch) {
    const std::string& server_socket = node_.server.unix_path;
    launch.env["MUSTER_SERVER"] = "unix:" + (server_socket.empty() ? socket_path() : server_socket);
    clear_up();
    if (const Result<> ready = node_.devices->prepare(launch, tasks_.cpus_taken()); !ready) {
      tasks_.refuse(launch.task, launch.mig ? Ending::kMigRefused : Ending::kNodeFault,
                    ready.error().message);
    } else if (const Result<> furnished = quarters_.furnish(launch); !furnished) {
      tasks_.refuse(launch.task, Ending::kNodeFault, furnished.error().message);
    } else if (const Result<> placed = data_.furnish(launch); !placed) {
      tasks_.refuse(launch.task, Ending::kUnprepared,
                    "this node has no cache for data: " + to_text(placed.error()));
    } else {
      tasks_.launch(launch);
    }
  }

  void take_end(const protocol::Ended& ended) {
    if (!has_adopted_) return;  // All are taken then.
    clear_up();                 // First, since the server will give the card out again.
    // The server has taken for granted that a fetch would succeed.
    sweep_data(/*must_tell=*/ended.task.is_fetch());
    output_.task_ended(ended.task);
    vetting_.take_end(ended);
  }

  net::Loop& loop_;
  Options options_;
  Prepared node_;
  Quarters quarters_;
  DataCache data_;
  std::vector<std::string> cached_;  // As the server was last told.
  Tasks tasks_;
  OutputReader output_;
  Checks checks_;
  GpuMonitor gpus_;
  Vetting vetting_;
  Liaison liaison_;
  NoticeWatch notices_;
  std::optional<net::Listener> listener_;
  bool has_adopted_ = false;
  net::Timer share_watch_;
  net::Worker share_reader_;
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
