#pragma once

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

struct Complaint {
  Ending cause = Ending::kNotStarted;
  std::string message;
};

// Requires: the process has ended.
[[nodiscard]] std::optional<Complaint> complaint_of(const StartedProcess& process);

// Raises the limits that tasks inherit as far as we may. Returns whether locked memory is unlimited.
bool raise_task_limits();

}  // namespace muster::agent
