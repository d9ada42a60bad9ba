#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <optional>
#include <string>

#include "agent/task_cgroup.h"
#include "model/job.h"
#include "os/fd.h"
#include "protocol/messages.h"

namespace muster::agent {

struct StartedProcess {
  pid_t pid = 0;
  os::Fd complaint;  // Where it says why, if it can't become the job's program.
};

// Forks the task's first process, which becomes the user and then the program. All that may hang, such as
// opening a path on a network file system, happens there, where it can be killed.
// `out` and `err` take the streams, or where the job names a file, its span. Requires: the caller has one
// thread.
[[nodiscard]] Result<StartedProcess> start_process(const protocol::Launch& launch, TaskCgroup& cgroup,
                                                   int out, int err);

// Like fork, but the child is in the task's cgroup and has become its user. Requires: the caller has one
// thread.
[[nodiscard]] pid_t fork_as_owner(const protocol::Launch& launch, TaskCgroup& cgroup);

// Negative where the launch names a file, or for no input.
struct Streams {
  int in = -1;
  int out = -1;
  int err = -1;
  bool is_terminal = false;
};
// As start_process, for a caller that is in the cgroup and is the user already.
[[nodiscard]] Result<StartedProcess> start_program(const protocol::Launch& launch, const Streams& streams);

// Fills in the exit code or the signal, and returns that in words.
std::string note_status(TaskEnd& end, int wait_status);
[[nodiscard]] std::chrono::microseconds cpu_time_of(const rusage& used);

struct Complaint {
  Ending cause = Ending::kNotStarted;
  std::string message;
};

// Requires: the process has ended.
[[nodiscard]] std::optional<Complaint> complaint_of(const StartedProcess& process);

// Raises the limits that tasks inherit as far as we may. Returns whether locked memory is unlimited.
bool raise_task_limits();

}  // namespace muster::agent
