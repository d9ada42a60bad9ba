#include "agent/running_task.h"

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <set>
#include <utility>

#include "agent/staging_layout.h"
#include "agent/suspension.h"
#include "format/units.h"
#include "model/text.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/process.h"

namespace muster::agent {
namespace {

constexpr Duration kGraceOverShare = 2s;  // Its neighbours are in danger for as long as it lasts.

std::string memory_kill_message(std::optional<Bytes> peak, Bytes limit) {
  if (peak && *peak < limit - limit / 10) {
    return fmt::format(
        "a process was killed because the node ran out of memory; the job had used up to {} of its {}",
        rounded(*peak), rounded(limit));
  }
  return fmt::format("ran out of memory: it reached {}, and its limit is {}; ask for more with --memory",
                     rounded(peak.value_or(limit)), rounded(limit));
}

// The end of a message, if it has written any that are still there.
std::string unsent_outputs_of(const protocol::Launch& launch) {
  const std::string folder = layout::outputs_of(launch.provisions.staging, launch.task);
  const bool has_any = std::ranges::any_of(launch.staging.outputs, [&](const auto& output) {
    return !os::list_folder(folder + "/" + output.first).empty();
  });
  return has_any ? fmt::format("; its outputs stay in {} for a week", folder) : "";
}

}  // namespace

Result<std::unique_ptr<RunningTask>> RunningTask::start(protocol::Launch launch, const Folders& folders,
                                                        TaskCgroup& cgroup) {
  MUSTER_TRY(cgroup.limit(launch));
  auto task = std::make_unique<RunningTask>(std::move(launch), cgroup);
  if (task->launch_.has_program()) MUSTER_TRY(task->start_own_program(folders));
  task->set_limit(task->launch_.time);
  return task;
}

Result<> RunningTask::start_own_program(const Folders& folders) {
  const protocol::Launch& what = launch_;
  if (!what.mps.empty()) {
    // Any user can fill the disk that it is on. The share is watched all the same.
    Result<MpsFolder> folder = MpsFolder::make(launch_);
    folder ? static_cast<void>(mps_.emplace(std::move(*folder))) : launch_.mps.clear();
  }

  std::vector<os::Fd> spans;

  const auto outlet_for = [&](OutputStream stream, const std::string& path) -> Result<int> {
    if (!path.empty()) {
      named_.push_back(
          {.stream = stream, .path = path, .user = what.user, .span = folders.span_of(what.task, stream)});
      return spans.emplace_back(begin_span(named_.back())).get();
    }
    if (stream == OutputStream::kStderr && !what.split_stderr) return -1;
    Result<Capture> capture = Capture::open(folders.output_of(what.task, stream), stream, what.user);
    MUSTER_TRY(capture);
    return captures_.emplace_back(std::move(*capture)).inlet().get();
  };
  const Result<int> out = outlet_for(OutputStream::kStdout, what.output);
  MUSTER_TRY(out);
  const Result<int> err = outlet_for(OutputStream::kStderr, what.error);
  MUSTER_TRY(err);

  Result<StartedProcess> first = start_process(what, *cgroup_, *out, *err);
  MUSTER_TRY(first);
  first_ = std::move(*first);
  for (Capture& capture : captures_) capture.inlet() = {};
  return {};
}

void RunningTask::set_limit(std::optional<Duration> left) {
  limit_.set(left, launch_.warn_signal ? std::optional(launch_.warn_before) : std::nullopt);
}

void RunningTask::admit(int step, const os::Fd& connection) {
  if (steps_.has(step) || (!halted_ && !status_)) steps_.tell(step, {}, connection);
}

void RunningTask::send(const protocol::SendSignal& order) {
  RunnerOrder told{.kind = RunnerOrder::Kind::kSignal, .signal = order.signal};
  const int number = std::to_underlying(order.signal);
  if (order.step) {
    // A step that is stopped before its user has got here must not start afterwards.
    if (order.grace) told = {.kind = RunnerOrder::Kind::kStop, .signal = order.signal, .grace = *order.grace};
    if (steps_.has(*order.step) || (order.grace && !halted_)) steps_.tell(*order.step, told);
  } else if (order.target == SignalTarget::kSteps) {
    steps_.tell_all(told);
  } else if (order.target == SignalTarget::kAll) {
    for (const pid_t pid : own_processes()) ::kill(pid, number);
  } else if (first_.pid != 0 && !status_) {
    ::kill(first_.pid, number);
  }
}

void RunningTask::retime(const protocol::Retime& order) {
  if (halted_) return;
  set_limit(order.left);
  if (!order.suspended) {
    thaw();
    return;
  }
  if (std::exchange(frozen_with_, order.hook)) return;
  set_frozen(true, own_processes(), order.hook, launch_);
  for (const pid_t pid : own_processes()) ::kill(pid, SIGSTOP);  // Those that were born meanwhile.
}

void RunningTask::thaw() {
  if (const auto hook = std::exchange(frozen_with_, std::nullopt))
    set_frozen(false, own_processes(), *hook, launch_);
}

void RunningTask::halt(const protocol::Halt& order, Ending cause) {
  if (order.as_launched) {
    if (!halted_)
      halt({.task = order.task, .signal = launch_.stop_signal, .grace = launch_.grace, .saves_first = true},
           cause);
    return;
  }
  if (order.sends_outputs && launch_.only_uploads) return;
  // A task that has just ended by itself keeps its own result.
  if ((reap() || (status_ && !halted_)) && !has_outputs_to_send()) return;
  const bool is_first = !halted_;
  if (is_first) notice_ = order.notice;
  halted_ = halted_.value_or(cause);
  sends_outputs_anyway_ = order.sends_outputs && (is_first || sends_outputs_anyway_);
  if (!sends_outputs_anyway_) set_limit(std::nullopt);
  if (order.grace > 0s) thaw();
  kill_at_ = std::min(kill_at_.value_or(Clock::time_point::max()), Clock::now() + order.grace);

  if (order.grace == 0s) {
    steps_.tell_all({.kind = RunnerOrder::Kind::kJobStopping, .signal = order.signal});
  } else if (!order.saves_first || !launch_.checkpoint_signal) {
    signal_all(order.signal);
  } else if (is_first) {
    send({.signal = *launch_.checkpoint_signal, .target = launch_.warn_target});
    after_saving_.emplace(Clock::now() + (order.grace * 3 / 4), order.signal);
  }
}

void RunningTask::signal_all(Signal signal) {
  after_saving_.reset();
  steps_.tell_all({.kind = RunnerOrder::Kind::kJobStopping, .signal = signal});
  // An order is repeated after each reconnection, and a second signal could spoil a checkpoint.
  if (std::exchange(signalled_, signal) == signal) return;
  const std::vector<pid_t> known = own_processes();
  std::set<pid_t> others(known.begin(), known.end());
  // The first process first: a shell that sees its child die may otherwise go on to its next command.
  others.erase(first_.pid);
  if (first_.pid != 0 && !status_) ::kill(first_.pid, std::to_underlying(signal));
  for (const pid_t pid : others) ::kill(pid, std::to_underlying(signal));
  for (const pid_t pid : known) ::kill(pid, SIGCONT);  // One that is suspended should get to save too.
}

std::vector<pid_t> RunningTask::own_processes() const {
  std::vector<pid_t> own = cgroup_->exists() ? cgroup_->processes() : os::descendants();
  if (mps_) std::erase_if(own, is_mps_process);
  std::erase_if(own, [this](pid_t pid) { return steps_.is_runner(pid); });
  return own;
}

void RunningTask::check_share(const std::vector<GpuProcess>& on_gpus) {
  if (!launch_.gpu_memory || on_gpus.empty()) return;
  const std::vector<pid_t> own = own_processes();
  Bytes used;
  for (const auto& [pid, memory] : on_gpus)
    used = used + (std::ranges::count(own, pid) > 0 ? memory : Bytes{});
  if (used <= *launch_.gpu_memory) return;
  gpu_memory_used_ = std::max(gpu_memory_used_, used);
  halt({.signal = launch_.stop_signal, .grace = std::min(launch_.grace, kGraceOverShare)},
       Ending::kOverGpuShare);
}

std::optional<protocol::Activity> RunningTask::take_activity() {
  if (pulse_.next(launch_).value_or(Clock::time_point::max()) > Clock::now()) return std::nullopt;
  if (frozen_with_ || launch_.only_uploads) pulse_.reset();
  std::int64_t captured = steps_.count_output();
  for (const Capture& capture : captures_) captured += capture.bytes_seen();
  return pulse_.take(launch_, captured, own_processes());
}

bool RunningTask::has_outputs_to_send() const {
  if (launch_.staging.outputs.empty() || launch_.only_uploads) return false;
  if (sends_outputs_anyway_) return true;
  // One that has saved when it was told to stop has the rest of its grace.
  return status_ == 0 && (!halted_ || (kills_ == 0 && kill_at_ > Clock::now()));
}

// That process then stands in for the program, under the same limits. Returns whether it has started.
bool RunningTask::start_upload() {
  if (!has_outputs_to_send()) return false;
  launch_.only_uploads = true;
  Result<StartedProcess> uploader = start_process(launch_, *cgroup_, -1, -1);
  if (!uploader) {
    status_ = W_EXITCODE(1, 0);
    return false;
  }
  first_ = std::move(*uploader);
  status_.reset();
  after_saving_.reset();
  if (halted_ && !sends_outputs_anyway_) return true;
  sends_outputs_anyway_ = false;
  halted_.reset();
  signalled_.reset();
  kill_at_.reset();
  kills_ = 0;
  return true;
}

bool RunningTask::advance() {
  if (reap()) return !start_upload();
  const Clock::time_point now = Clock::now();
  const TimeLimit::Due due = limit_.take_due();
  if (due == TimeLimit::Due::kWarning) send({.signal = *launch_.warn_signal, .target = launch_.warn_target});
  if (due == TimeLimit::Due::kLimit)
    halt({.signal = launch_.stop_signal,
          .grace = launch_.grace,
          .notice = launch_.timeout_notice,
          .saves_first = true},
         Ending::kTimedOut);
  if (after_saving_ && (after_saving_->first <= now || status_)) signal_all(after_saving_->second);
  // What the program leaves behind gets no grace, unless all were told to stop together.
  if (status_ && (!kill_at_ || (mps_ && kills_ == 0 && own_processes().empty()))) kill_at_ = now;
  if (kill_at_ && *kill_at_ <= Clock::now()) kill_all();
  return reap() && !start_upload();
}

std::optional<RunningTask::Clock::time_point> RunningTask::deadline() const {
  std::optional<Clock::time_point> first = kill_at_ ? kill_at_ : limit_.next();
  for (const auto& other :
       {pulse_.next(launch_), after_saving_ ? std::optional(after_saving_->first) : std::nullopt}) {
    if (other) first = std::min(first.value_or(*other), *other);
  }
  return first;
}

bool RunningTask::reap() {
  while (true) {
    int status = 0;
    rusage used{};
    const pid_t pid = ::wait4(-1, &status, WNOHANG | __WALL, &used);
    if (pid <= 0) return pid < 0 && errno == ECHILD && (launch_.has_program() || halted_);
    steps_.note_exit(pid);
    if (pid == first_.pid && !status_) status_ = status;
    cpu_time_ += cpu_time_of(used);
    largest_process_ = std::max(largest_process_, kKibibyte * used.ru_maxrss);
  }
}

// Repeated until nothing is left, since a process may fork as it is killed, or be stuck in a driver.
void RunningTask::kill_all() {
  // Some kernels kill whatever is later born into a cgroup that has been killed.
  if (!has_outputs_to_send()) cgroup_->kill();
  if (!cgroup_->exists() || kills_ > 0 || has_outputs_to_send()) {
    for (const pid_t pid : os::descendants()) ::kill(pid, SIGKILL);
  }
  kill_at_ = Clock::now() + std::min<Duration>(20ms * ++kills_, 1s);
}

protocol::Ended RunningTask::conclude() {
  const TaskCgroup::Usage usage = cgroup_->usage();
  protocol::Ended ended{.task = id(),
                        .end = {.at = os::now(),
                                .peak_memory = usage.peak_memory.value_or(largest_process_),
                                .cpu_ms = cpu_time_ / 1ms},
                        .started = started_,
                        .user = launch_.user.name,
                        .gpus = launch_.env["CUDA_VISIBLE_DEVICES"],
                        .cards = launch_.cards};
  judge(ended.end, usage.memory_kills);
  if (!ended.end.succeeded()) ended.end.message += unsent_outputs_of(launch_);

  for (Capture& capture : captures_) {
    if (OutputTail tail = capture.finish(); !tail.text.empty()) ended.tails.push_back(std::move(tail));
  }
  if (ended.end.succeeded()) return ended;
  for (const NamedOutput& named : named_) {
    if (std::optional<OutputTail> tail = close_span(named, &named == &named_.back() ? notice_ : ""))
      ended.tails.push_back(std::move(*tail));
  }
  return ended;
}

void RunningTask::judge(TaskEnd& end, std::int64_t memory_kills) const {
  const std::string how = status_ ? note_status(end, *status_) : "held the node for steps";

  // A pull fails when it is told to stop, like any program.
  if (std::optional<Complaint> complaint = complaint_of(first_);
      complaint && !(halted_ && complaint->cause == Ending::kUnprepared)) {
    end.cause = complaint->cause;
    end.message = std::move(complaint->message);
  } else if (halted_ == Ending::kOverGpuShare) {
    end.cause = *halted_;
    end.message =
        fmt::format("took {} of its GPU's memory, and its share is {}; ask for more with --gpu-memory",
                    rounded(gpu_memory_used_), rounded(*launch_.gpu_memory));
  } else if (halted_ && (launch_.has_program() || memory_kills == 0)) {
    end.cause = *halted_;
    end.message = "was told to stop, and " + how;
  } else if (memory_kills > 0) {
    // Whatever the exit code: a script often goes on after its program has been killed.
    end.cause = Ending::kOutOfMemory;
    end.message = memory_kill_message(cgroup_->usage().peak_memory, launch_.memory);
  } else if (!end.succeeded()) {
    end.message = how;
    if (cgroup_->usage(/*with_refusals=*/true).forks_refused > 0)
      end.message += ", after it had reached the limit on its processes";
  }
}

}  // namespace muster::agent
