#pragma once

#include <sys/resource.h>

#include <chrono>
#include <optional>
#include <vector>

#include "agent/capture.h"
#include "agent/folders.h"
#include "agent/mps.h"
#include "agent/named_output.h"
#include "agent/pulse.h"
#include "agent/step_door.h"
#include "agent/task_cgroup.h"
#include "agent/task_start.h"
#include "agent/time_limit.h"
#include "os/clock.h"
#include "protocol/messages.h"

namespace muster::agent {

// A task, from its first process until its last one is gone; one without a program, until it is halted.
// The calling process must be a subreaper with no other children: then "no children" means "nothing is left".
class RunningTask {
 public:
  using Clock = std::chrono::steady_clock;

  // The cgroup must outlive it. An error is the node's fault.
  [[nodiscard]] static Result<std::unique_ptr<RunningTask>> start(protocol::Launch launch,
                                                                  const Folders& folders, TaskCgroup& cgroup);
  RunningTask(protocol::Launch launch, TaskCgroup& cgroup) : launch_(std::move(launch)), cgroup_(&cgroup) {}
  RunningTask(const RunningTask&) = delete;
  RunningTask& operator=(const RunningTask&) = delete;

  [[nodiscard]] const TaskId& id() const { return launch_.task; }
  [[nodiscard]] const protocol::Launch& launch() const { return launch_; }
  [[nodiscard]] std::vector<Capture>& captures() { return captures_; }

  // Signals every process, and kills what is left after the grace. A later call can only hurry that.
  // If it saves first, it gets its checkpoint_signal now, and that signal when most of the grace is over.
  void halt(const protocol::Halt& order, Ending cause = Ending::kStopped);
  void send(const protocol::SendSignal& order);
  void retime(const protocol::Retime& order);
  // Hands a connection to that step's runner.
  void admit(int step, const os::Fd& connection);
  // Halts it if those of these that are its own have more than its share of the GPU.
  void check_share(const std::vector<GpuProcess>& on_gpus);
  void note_idle(GpuSet cards) {
    pulse_.note_gpus(launch_.cards != GpuSet{} && (launch_.cards - cards) == GpuSet{});
  }
  // Nothing unless it is watched, and a report is due.
  [[nodiscard]] std::optional<protocol::Activity> take_activity();

  // Reaps, and acts on deadlines that have passed. Returns whether the last process is gone.
  [[nodiscard]] bool advance();
  // When `advance` must next be called, if no child ends first.
  [[nodiscard]] std::optional<Clock::time_point> deadline() const;
  // Requires: `advance` has returned true.
  [[nodiscard]] protocol::Ended conclude();

 private:
  [[nodiscard]] Result<> start_own_program(const Folders& folders);
  [[nodiscard]] bool has_outputs_to_send() const;
  [[nodiscard]] bool start_upload();
  void set_limit(std::optional<Duration> left);
  void thaw();
  void signal_all(Signal signal);
  // Without its steps' runners and its MPS daemon, which must outlive the rest.
  [[nodiscard]] std::vector<pid_t> own_processes() const;
  [[nodiscard]] bool reap();
  void kill_all();
  void judge(TaskEnd& end, std::int64_t memory_kills) const;

  protocol::Launch launch_;
  TaskCgroup* cgroup_;
  std::vector<Capture> captures_;
  std::vector<NamedOutput> named_;
  std::optional<MpsFolder> mps_;
  Bytes gpu_memory_used_;
  StartedProcess first_;
  std::optional<int> status_;  // Of the first process.
  std::optional<Ending> halted_;
  bool sends_outputs_anyway_ = false;  // Every order to halt has said so.
  std::optional<Signal> signalled_;
  std::string notice_;
  TimeLimit limit_;
  std::optional<std::string> frozen_with_;  // The hook, while it is suspended.
  StepRunners steps_{launch_, *cgroup_};
  Instant started_ = os::now();
  Pulse pulse_;
  std::optional<std::pair<Clock::time_point, Signal>> after_saving_;
  std::optional<Clock::time_point> kill_at_;
  int kills_ = 0;
  std::chrono::microseconds cpu_time_{};
  Bytes largest_process_;
};

}  // namespace muster::agent
