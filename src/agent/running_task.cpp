#include "agent/running_task.h"

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <set>
#include <utility>

#include "format/units.h"
#include "model/text.h"
#include "os/clock.h"
#include "os/process.h"

namespace muster::agent {
namespace {

constexpr Duration kGraceOverShare = 2s;  // Its neighbours are in danger for as long as it lasts.

std::chrono::microseconds length_of(timeval time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_usec);
}

std::string memory_kill_message(std::optional<Bytes> peak, Bytes limit) {
  if (peak && *peak < limit - limit / 10) {
    return fmt::format(
        "a process was killed because the node ran out of memory; the job had used up to {} of its {}",
        rounded(*peak), rounded(limit));
  }
  return fmt::format("ran out of memory: it reached {}, and its limit is {}; ask for more with --memory",
                     rounded(peak.value_or(limit)), rounded(limit));
}

}  // namespace

Result<RunningTask> RunningTask::start(protocol::Launch launch, const Folders& folders, TaskCgroup& cgroup) {
  RunningTask task(std::move(launch), cgroup);
  const protocol::Launch& what = task.launch_;
  MUSTER_TRY(cgroup.limit(what.cpus, what.memory));
  if (!what.mps.empty()) {
    // Any user can fill the disk that it is on. The share is watched all the same.
    Result<MpsFolder> folder = MpsFolder::make(task.launch_);
    folder ? static_cast<void>(task.mps_.emplace(std::move(*folder))) : task.launch_.mps.clear();
  }
  std::vector<os::Fd> spans;

  const auto outlet_for = [&](OutputStream stream, const std::string& path) -> Result<int> {
    if (!path.empty()) {
      task.named_.push_back(
          {.stream = stream, .path = path, .user = what.user, .span = folders.span_of(what.task, stream)});
      return spans.emplace_back(begin_span(task.named_.back())).get();
    }
    if (stream == OutputStream::kStderr && !what.split_stderr) return -1;
    Result<Capture> capture = Capture::open(folders.output_of(what.task, stream), stream, what.user);
    MUSTER_TRY(capture);
    return task.captures_.emplace_back(std::move(*capture)).inlet().get();
  };
  const Result<int> out = outlet_for(OutputStream::kStdout, what.output);
  MUSTER_TRY(out);
  const Result<int> err = outlet_for(OutputStream::kStderr, what.error);
  MUSTER_TRY(err);

  Result<StartedProcess> first = start_process(what, cgroup, *out, *err);
  MUSTER_TRY(first);
  task.first_ = std::move(*first);
  for (Capture& capture : task.captures_) capture.inlet() = {};
  if (what.time) task.limit_at_ = Clock::now() + *what.time;
  return task;
}

void RunningTask::halt(Signal signal, Duration grace, Ending cause) {
  // A task that has just ended by itself keeps its own result.
  if (reap() || (status_ && !halted_)) return;
  halted_ = halted_.value_or(cause);
  limit_at_.reset();
  kill_at_ = std::min(kill_at_.value_or(Clock::time_point::max()), Clock::now() + grace);
  // An order is repeated after each reconnection, and a second signal could spoil a checkpoint.
  if (std::exchange(signalled_, signal) == signal || grace == 0s) return;

  const std::vector<pid_t> known = own_processes();
  std::set<pid_t> others(known.begin(), known.end());
  // The first process first: a shell that sees its child die may otherwise go on to its next command.
  others.erase(first_.pid);
  if (!status_) ::kill(first_.pid, std::to_underlying(signal));
  for (const pid_t pid : others) ::kill(pid, std::to_underlying(signal));
  for (const pid_t pid : known) ::kill(pid, SIGCONT);  // One that is suspended should get to save too.
}

std::vector<pid_t> RunningTask::own_processes() const {
  std::vector<pid_t> own = cgroup_->exists() ? cgroup_->processes() : os::descendants();
  if (mps_) std::erase_if(own, is_mps_process);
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
  halt(launch_.stop_signal, std::min(launch_.grace, kGraceOverShare), Ending::kOverGpuShare);
}

bool RunningTask::advance() {
  if (reap()) return true;
  const Clock::time_point now = Clock::now();
  if (limit_at_ && *limit_at_ <= now) {
    limit_at_.reset();
    halt(launch_.stop_signal, launch_.grace, Ending::kTimedOut);
  }
  // What the program leaves behind gets no grace, unless all were told to stop together.
  if (status_ && (!kill_at_ || (mps_ && kills_ == 0 && own_processes().empty()))) kill_at_ = now;
  if (kill_at_ && *kill_at_ <= Clock::now()) kill_all();
  return reap();
}

std::optional<RunningTask::Clock::time_point> RunningTask::deadline() const {
  return kill_at_ ? kill_at_ : limit_at_;
}

bool RunningTask::reap() {
  while (true) {
    int status = 0;
    rusage used{};
    const pid_t pid = ::wait4(-1, &status, WNOHANG | __WALL, &used);
    if (pid <= 0) return pid < 0 && errno == ECHILD;
    if (pid == first_.pid && !status_) status_ = status;
    cpu_time_ += length_of(used.ru_utime) + length_of(used.ru_stime);
    largest_process_ = std::max(largest_process_, kKibibyte * used.ru_maxrss);
  }
}

// Repeated until nothing is left, since a process may fork as it is killed, or be stuck in a driver.
void RunningTask::kill_all() {
  cgroup_->kill();
  if (!cgroup_->exists() || kills_ > 0) {
    for (const pid_t pid : os::descendants()) ::kill(pid, SIGKILL);
  }
  kill_at_ = Clock::now() + std::min<Duration>(20ms * ++kills_, 1s);
}

protocol::Ended RunningTask::conclude() {
  const TaskCgroup::Usage usage = cgroup_->usage();
  protocol::Ended ended{.task = id(),
                        .end = {.at = os::now(),
                                .peak_memory = usage.peak_memory.value_or(largest_process_),
                                .cpu_ms = cpu_time_ / 1ms}};
  judge(ended.end, usage.memory_kills);

  for (Capture& capture : captures_) {
    if (OutputTail tail = capture.finish(); !tail.text.empty()) ended.tails.push_back(std::move(tail));
  }
  if (ended.end.succeeded()) return ended;
  for (const NamedOutput& named : named_) {
    if (std::optional<OutputTail> tail = close_span(named)) ended.tails.push_back(std::move(*tail));
  }
  return ended;
}

void RunningTask::judge(TaskEnd& end, std::int64_t memory_kills) const {
  const int status = status_.value_or(0);
  std::string how;
  if (WIFSIGNALED(status)) {
    end.signal = static_cast<Signal>(WTERMSIG(status));
    how = "was killed by signal " + format::signal_name(*end.signal);
  } else {
    end.exit_code = WEXITSTATUS(status);
    how = fmt::format("exited with code {}", *end.exit_code);
  }

  if (std::optional<Complaint> complaint = complaint_of(first_)) {
    end.cause = complaint->cause;
    end.message = std::move(complaint->message);
  } else if (halted_ == Ending::kOverGpuShare) {
    end.cause = *halted_;
    end.message =
        fmt::format("took {} of its GPU's memory, and its share is {}; ask for more with --gpu-memory",
                    rounded(gpu_memory_used_), rounded(*launch_.gpu_memory));
  } else if (halted_) {
    end.cause = *halted_;
    end.message = "was told to stop, and " + how;
  } else if (memory_kills > 0) {
    // Whatever the exit code: a script often goes on after its program has been killed.
    end.cause = Ending::kOutOfMemory;
    end.message = memory_kill_message(cgroup_->usage().peak_memory, launch_.memory);
  } else if (!end.succeeded()) {
    end.message = how;
  }
}

}  // namespace muster::agent
