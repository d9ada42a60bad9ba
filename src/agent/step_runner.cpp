#include "agent/step_runner.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <list>

#include "agent/pmix.h"
#include "agent/step_task.h"
#include "os/process.h"
#include "os/unix_socket.h"
#include "protocol/step_link.h"

namespace muster::agent {
namespace {

using Clock = std::chrono::steady_clock;

// Output that the user has yet to take. Beyond it, the tasks wait. It is more while the user can't be
// reached, so that they go on through an outage.
constexpr std::size_t kBacklog = std::size_t{1} << 20;
constexpr std::size_t kBacklogInOutage = std::size_t{64} << 20;
// For what the tasks leave behind, such as a `tee`, to end by itself.
constexpr Duration kLinger = 500ms;
// After a cancellation, for a user who may be gone.
constexpr Duration kWaitForUser = 1min;

os::Fd watch_children() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  return os::Fd(::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
}

class Runner {
 public:
  Runner(const protocol::Launch& job, int step, os::Fd orders)
      : job_(job), step_(step), orders_(std::move(orders)) {}

  void run() {
    while (!is_done()) {
      wait();
      reap();
      if (kill_at_ && *kill_at_ <= Clock::now()) kill_all();
      if (std::ranges::all_of(tasks_, &StepTask::has_taken_input) && std::exchange(owes_input_taken_, false))
        link_.send(protocol::InputTaken{});
      flush();
    }
  }

 private:
  [[nodiscard]] bool user_is_given_up() const {
    return !user_ && give_up_at_ && *give_up_at_ <= Clock::now();
  }
  // It counts against the job's memory, and twice as it is sent.
  [[nodiscard]] std::size_t backlog_in_outage() const {
    return std::clamp(static_cast<std::size_t>(job_.memory.count / 32), kBacklog, kBacklogInOutage);
  }
  [[nodiscard]] bool is_done() const {
    if (!started_) return is_stray_ || user_is_given_up();
    return over_ && (link_.backlog() == 0 || user_is_given_up());
  }

  void wait() {
    const auto user_events = static_cast<short>(link_.outgoing().empty() ? POLLIN : POLLIN | POLLOUT);
    std::vector<pollfd> watched{{.fd = orders_.get(), .events = POLLIN},
                                {.fd = user_.get(), .events = user_events},
                                {.fd = children_.get(), .events = POLLIN},
                                {.fd = pmix_ ? pmix_->news() : -1, .events = POLLIN}};
    const std::size_t own = watched.size();
    const bool has_room =
        link_.backlog() < (user_ ? kBacklog : backlog_in_outage()) || (give_up_at_ && !user_);
    for (const StepTask& task : tasks_)
      std::ranges::copy(task.watches(has_room), std::back_inserter(watched));
    ::poll(watched.data(), watched.size(), milliseconds_to_deadline());

    for (std::size_t at = own; StepTask & task : tasks_) {
      task.serve(std::span(watched).subspan(at, StepTask::kWatches), output_sink());
      at += StepTask::kWatches;
    }
    for (signalfd_siginfo which{};
         watched[2].revents != 0 && ::read(children_.get(), &which, sizeof which) > 0;) {
    }
    if (watched[3].revents != 0) {
      for (const protocol::Message& message : pmix_->take_news()) link_.send(message);
    }
    if (watched[1].revents != 0) hear_user();
    if (watched[0].revents != 0) hear_supervisor();
  }

  [[nodiscard]] int milliseconds_to_deadline() const {
    std::optional<Clock::time_point> next = kill_at_;
    if (!next && !user_ && give_up_at_ > Clock::now()) next = give_up_at_;
    if (!next) return -1;
    return static_cast<int>(
        std::clamp<Duration>(std::chrono::ceil<Duration>(*next - Clock::now()), 0s, 1h).count());
  }

  [[nodiscard]] StepTask::Sink output_sink() {
    return [this](protocol::StepOutput output) {
      // For the supervisor's count of silence. If it has no room for this, it has enough of them.
      if (job_.watch_every) ::send(orders_.get(), "o", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
      if (user_ || link_.backlog() < backlog_in_outage() || !give_up_at_) link_.send(std::move(output));
    };
  }

  void hear_supervisor() {
    RunnerOrder order;
    std::optional<os::Fd> passed = os::receive_packet(orders_, std::as_writable_bytes(std::span(&order, 1)));
    if (!passed) ::_exit(1);  // The agent clears up after a supervisor that has died.
    switch (order.kind) {
      case RunnerOrder::Kind::kConnect:
        user_ = std::move(*passed);
        link_.connected();
        break;
      case RunnerOrder::Kind::kSignal: signal_tasks(order.signal); break;
      case RunnerOrder::Kind::kStop: stop(order.signal, order.grace); break;
      case RunnerOrder::Kind::kJobStopping:
        stopped_by_ = order.signal;
        give_up_at_ = Clock::now();
        job_is_stopping_ = true;
        break;
    }
  }

  void hear_user() {
    std::array<char, 65536> buffer;
    const ssize_t count = ::recv(user_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (count < 0 && errno == EAGAIN) return;
    Result<std::vector<protocol::Message>> messages =
        link_.receive({buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))});
    flush();  // So that the user knows that we have its order, whatever becomes of us.
    is_stray_ = !messages;
    if (count <= 0 || !messages) {
      hang_up();
      return;
    }
    for (protocol::Message& message : *messages) {
      std::visit(protocol::Overloaded{[&](protocol::RunStep& run) { start(run); },
                                      [&](protocol::StepInput& input) { feed(input.bytes); },
                                      [&](protocol::StepSignal& sent) { signal_tasks(sent.signal); },
                                      [&](protocol::TerminalSize& size) {
                                        if (!tasks_.empty()) tasks_.front().resize(size);
                                      },
                                      [&](protocol::Fence& fence) {
                                        if (pmix_) pmix_->complete_fence(std::move(fence.bytes));
                                      },
                                      [](auto&) {}},
                 message);
    }
  }

  void flush() {
    std::string& bytes = link_.outgoing();
    if (!user_ || bytes.empty()) return;
    const ssize_t count = ::send(user_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count > 0) bytes.erase(0, count);
    if (count < 0 && errno != EAGAIN) hang_up();
  }

  void hang_up() {
    user_ = {};
    link_.disconnected();
  }

  void start(const protocol::RunStep& run) {
    if (std::exchange(started_, true)) return;
    Result<> ready = prepare(run);
    for (const protocol::StepProgram& program : run.programs) {
      Result<Environment> extra = ready && pmix_ ? pmix_->variables_for(program.task) : Environment{};
      if (!extra) ready = std::unexpected(extra.error());
      Result<StepTask> task =
          ready ? StepTask::start(job_, run, program, *extra) : std::unexpected(ready.error());
      if (task) {
        tasks_.push_back(std::move(*task));
        continue;
      }
      const TaskEnd end{.cause = Ending::kNotStarted, .exit_code = 1, .message = to_text(task.error())};
      link_.send(protocol::ProgramEnded{.task = program.task, .end = end});
    }
  }

  Result<> prepare(const protocol::RunStep& run) {
    if (stopped_by_) return fail(ErrorCode::kConflict, "it was cancelled before it started");
    if (run.truncate_output) empty_output_files(job_, run);
    if (run.pmix.empty()) return {};
    Result<std::unique_ptr<PmixServer>> server = PmixServer::start(
        fmt::format("muster.{}.{}.{}", to_text(job_.task.job), job_.task.attempt, step_), run);
    MUSTER_TRY(server);
    pmix_ = std::move(*server);
    return {};
  }

  void feed(std::string_view bytes) {
    for (StepTask& task : tasks_) task.feed(bytes);
    owes_input_taken_ = true;
  }

  void signal_tasks(Signal signal) const {
    for (const StepTask& task : tasks_) task.signal(signal);
  }

  void stop(Signal signal, Duration grace) {
    kill_at_ = std::min(kill_at_.value_or(Clock::time_point::max()), Clock::now() + grace);
    if (!give_up_at_) give_up_at_ = Clock::now() + grace + kWaitForUser;
    if (std::exchange(stopped_by_, signal) == signal || grace == 0s) return;
    signal_tasks(signal);
    for (const pid_t pid : os::descendants()) {
      if (std::ranges::count(tasks_, pid, &StepTask::pid) == 0) ::kill(pid, std::to_underlying(signal));
    }
  }

  void kill_all() {
    kill_at_.reset();
    if (!started_ || over_) return;
    for (const pid_t pid : os::descendants()) ::kill(pid, SIGKILL);
    kill_at_ = Clock::now() + 100ms;
  }

  void reap() {
    if (!started_ || over_) return;
    int status = 0;
    rusage used{};
    pid_t pid = 0;
    while ((pid = ::wait4(-1, &status, WNOHANG | __WALL, &used)) > 0) {
      const auto task = std::ranges::find(tasks_, pid, &StepTask::pid);
      if (task == tasks_.end()) continue;
      task->drain(output_sink());
      protocol::ProgramEnded ended = task->conclude(status, used);
      if (stopped_by_ && ended.end.cause == Ending::kExited) ended.end.cause = Ending::kStopped;
      link_.send(std::move(ended));
    }
    if (pid < 0) {
      for (StepTask& task : tasks_) task.drain(output_sink());
      over_ = true;
      pmix_.reset();
      link_.send(protocol::StepOver{});
    } else if (!kill_at_ && !job_is_stopping_ &&
               std::ranges::count(tasks_, 0, &StepTask::pid) == std::ssize(tasks_)) {
      kill_at_ = Clock::now() + kLinger;
    }
  }

  const protocol::Launch& job_;
  int step_;
  os::Fd orders_;
  os::Fd children_ = watch_children();
  os::Fd user_;
  protocol::StepLink link_;
  std::list<StepTask> tasks_;
  std::unique_ptr<PmixServer> pmix_;

  bool started_ = false;
  bool over_ = false;
  bool is_stray_ = false;  // The user is looking for an earlier runner.
  bool job_is_stopping_ = false;
  bool owes_input_taken_ = false;
  std::optional<Signal> stopped_by_;
  std::optional<Clock::time_point> kill_at_;
  std::optional<Clock::time_point> give_up_at_;
};

}  // namespace

void run_step(const protocol::Launch& job, int step, os::Fd orders) {
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  ::prctl(PR_SET_NAME, "muster-step");
  Runner(job, step, std::move(orders)).run();
}

}  // namespace muster::agent
