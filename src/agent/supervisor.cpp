#include "agent/supervisor.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <span>
#include <utility>

#include "agent/pinning.h"
#include "agent/running_task.h"
#include "agent/task_records.h"
#include "os/clock.h"
#include "os/unix_socket.h"

namespace muster::agent {
namespace {

constexpr int kListenerFd = 3;

// It waits in poll, not on a net::Loop: it forks for every task, so it stays small and has one thread.
class Supervisor {
 public:
  Supervisor(std::string name, Folders folders, CgroupTree cgroups, os::Fd signals)
      : name_(std::move(name)),
        folders_(std::move(folders)),
        cgroups_(std::move(cgroups)),
        signals_(std::move(signals)),
        cgroup_(next_cgroup()) {}

  void run() {
    // The agent connects before it starts us, and may have sent a task and died since.
    accept_agent();
    while (agent_ || task_ || unheard_) {
      wait();
      if (task_ && task_->advance()) finish(task_->conclude());
      if (task_) report_activity();
    }
    cgroup_ = fail(ErrorCode::kSystem, "ended");
    cgroups_.remove_empty_parents();
    ::unlink(folders_.door_of(name_).c_str());
    ::unlink(folders_.socket_of(name_).c_str());
  }

 private:
  Result<TaskCgroup> next_cgroup() {
    return TaskCgroup::make(cgroups_, fmt::format("{}-{}", name_, ++cgroups_made_));
  }

  void wait() {
    // A new agent is accepted only when all that the last one said has been heard.
    std::vector<pollfd> watched{{.fd = agent_ ? agent_.get() : listener_.get(), .events = POLLIN},
                                {.fd = signals_.get(), .events = POLLIN},
                                {.fd = door_.get(), .events = POLLIN}};
    const std::span<Capture> captures = task_ ? task_->captures() : std::span<Capture>();
    for (const Capture& capture : captures) watched.push_back({.fd = capture.outlet(), .events = POLLIN});
    ::poll(watched.data(), watched.size(), milliseconds_to_deadline());

    for (std::size_t at = 0; at < captures.size(); ++at) {
      if (watched[at + 3].revents != 0) captures[at].pump();
    }
    if (watched[1].revents != 0) take_signals();
    if (watched[0].revents != 0) agent_ ? hear_agent() : accept_agent();
    if (watched[2].revents != 0) answer();
  }

  void take_signals() {
    for (signalfd_siginfo which{}; ::read(signals_.get(), &which, sizeof which) > 0;) {
      if (which.ssi_signo == SIGTERM) terminated_at_ = os::now();
    }
  }

  [[nodiscard]] int milliseconds_to_deadline() const {
    const auto deadline = task_ ? task_->deadline() : std::nullopt;
    if (!deadline) return -1;
    const Duration left = std::chrono::ceil<Duration>(*deadline - RunningTask::Clock::now());
    return static_cast<int>(std::clamp<Duration>(left, 0s, 1h).count());
  }

  void accept_agent() {
    agent_ = os::Fd(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    frames_ = {};
    if (task_) task_->note_idle({});  // Nobody has been looking.
    if (task_) std::ignore = tell(summary_of(task_->launch()));
    if (unheard_ && tell(protocol::Supervising{.task = unheard_->task}) && tell(*unheard_)) unheard_.reset();
  }

  void hear_agent() {
    std::array<char, 65536> buffer;
    const ssize_t count = ::read(agent_.get(), buffer.data(), buffer.size());
    if (count <= 0) {
      agent_ = {};
      return;
    }
    frames_.feed({buffer.data(), static_cast<std::size_t>(count)});
    while (std::optional<protocol::Message> message = frames_.next().value_or(std::nullopt)) {
      obey(*message);
    }
  }

  void obey(protocol::Message& message) {
    if (auto* launch = std::get_if<protocol::Launch>(&message); launch != nullptr && !task_) {
      start(std::move(*launch));
      return;
    }
    if (!task_) return;
    std::visit(protocol::Overloaded{
                   [&](protocol::Halt& halt) {
                     if (halt.task == task_->id()) task_->halt(halt);
                   },
                   [&](protocol::SendSignal& order) {
                     if (order.task == task_->id()) task_->send(order);
                   },
                   [&](protocol::Retime& order) {
                     if (order.task == task_->id()) task_->retime(order);
                   },
                   [&](protocol::IdleGpus& idle) { task_->note_idle(idle.cards); },
                   [&](protocol::GpuProcesses& found) { task_->check_share(found.processes); }, [](auto&) {}},
               message);
  }

  // One that comes too early is hung up on, and comes again.
  void answer() {
    const std::optional<StepVisit> visit = answer_door(door_);
    if (visit && task_ && task_->id() == visit->wanted.task)
      task_->admit(visit->wanted.step, visit->connection);
  }

  [[nodiscard]] bool tell(const protocol::Message& message) const {
    return agent_ && os::write_all(agent_.get(), protocol::frame(message));
  }

  // Never worth waiting for an agent that does not read.
  void report_activity() {
    const std::optional<protocol::Activity> activity = task_->take_activity();
    pollfd room{.fd = agent_.get(), .events = POLLOUT};
    if (activity && ::poll(&room, 1, 0) > 0) std::ignore = tell(*activity);
  }

  void start(protocol::Launch launch) {
    const TaskId id = launch.task;
    if (const Result<> started = try_start(std::move(launch)); !started) {
      finish({.task = id,
              .end = {.cause = Ending::kNodeFault, .at = os::now(), .message = started.error().message}});
    }
  }

  Result<> try_start(protocol::Launch launch) {
    Result<os::Fd> record = begin_record(folders_, launch.task);
    MUSTER_TRY(record);
    record_ = std::move(*record);
    if (!cgroup_) cgroup_ = next_cgroup();
    MUSTER_TRY(cgroup_);
    Result<std::unique_ptr<RunningTask>> task = RunningTask::start(std::move(launch), folders_, *cgroup_);
    MUSTER_TRY(task);
    task_ = std::move(*task);
    return {};
  }

  void finish(protocol::Ended ended) {
    // A machine that shuts down sends TERM to every process. That is no failure of the job's.
    if (ended.end.cause == Ending::kExited && !ended.end.succeeded() && os::now() < terminated_at_ + 2min) {
      ended.end.cause = Ending::kLost;
      ended.end.message = "its node was shutting down, and it " + ended.end.message;
    }
    task_.reset();
    const bool recorded = finish_record(std::exchange(record_, {}), ended);
    if (!tell(ended) && !recorded) unheard_ = ended;
    cgroup_ = next_cgroup();  // Now, while nobody waits for it.
  }

  std::string name_;
  Folders folders_;
  CgroupTree cgroups_;
  os::Fd listener_{kListenerFd};
  os::Fd door_ = os::listen_unix(folders_.door_of(name_), 0600).value_or(os::Fd());
  os::Fd signals_;
  os::Fd agent_;
  protocol::FrameReader frames_;
  int cgroups_made_ = 0;
  Result<TaskCgroup> cgroup_;
  Instant terminated_at_;
  os::Fd record_;
  std::unique_ptr<RunningTask> task_;
  std::optional<protocol::Ended> unheard_;  // An end that neither an agent nor the disk has taken.
};

// Blocks every signal that can be, since `pkill muster` must not take the jobs with it.
os::Fd take_over_signals() {
  sigset_t signals;
  sigfillset(&signals);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) sigdelset(&signals, fault);
  ::sigprocmask(SIG_SETMASK, &signals, nullptr);
  std::ignore = std::signal(SIGCHLD, SIG_DFL);
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  sigaddset(&signals, SIGTERM);
  return os::Fd(::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
}

}  // namespace

protocol::Supervising summary_of(const protocol::Launch& launch) {
  return {.task = launch.task,
          .own_cpus = owns_its_cpus(launch.cpus) ? launch.cpu_set : std::vector<int>(),
          .shares_a_gpu = launch.gpu_memory.has_value(),
          .is_watched = launch.watch_every.has_value()};
}

std::vector<std::string> supervisor_arguments(const std::string& name, const Folders& folders,
                                              const CgroupTree& cgroups) {
  std::vector<std::string> arguments = cgroups.to_words();
  arguments.insert(arguments.begin(), {name, folders.state, folders.boot_id});
  return arguments;
}

Result<int> supervise(const std::vector<std::string>& arguments) {
  if (arguments.size() < 3 || ::fcntl(kListenerFd, F_SETFD, FD_CLOEXEC) != 0) {
    return fail(ErrorCode::kInvalid, "only an agent starts a supervisor");
  }
  os::Fd signals = take_over_signals();
  if (!signals || ::prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 || ::chdir("/") != 0)
    return os::cannot("supervise");
  ::prctl(PR_SET_NAME, kSupervisorName);
  raise_task_limits();
  Supervisor(arguments[0], {.state = arguments[1], .boot_id = arguments[2]},
             CgroupTree::from_words({arguments.begin() + 3, arguments.end()}), std::move(signals))
      .run();
  return 0;
}

}  // namespace muster::agent
