#include "agent/suspension.h"

#include <poll.h>

#include <csignal>

#include "os/process.h"

namespace muster::agent {
namespace {

constexpr Duration kHookPatience = 5min;

// It has the agent's rights, so it gets none of the variables that the job chose.
void run_hook(const std::string& hook, const char* action, std::span<const pid_t> processes,
              const protocol::Launch& launch) {
  if (hook.empty()) return;
  os::Spawn call{.program = hook,
                 .arguments = {hook, action},
                 .env = {{"PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
                         {"MUSTER_JOB_ID", to_text(launch.task.job)},
                         {"MUSTER_JOB_USER", launch.user.name}},
                 .detached = true};
  for (const pid_t pid : processes) call.arguments.push_back(std::to_string(pid));
  const Result<os::Child> child = os::spawn(call);
  if (!child) return;
  pollfd ended{.fd = child->ended.get(), .events = POLLIN};
  if (::poll(&ended, 1, kHookPatience.count()) <= 0) ::kill(-child->pid, SIGKILL);
  os::reap(child->pid);
}

}  // namespace

void set_frozen(bool frozen, std::span<const pid_t> processes, const std::string& hook,
                const protocol::Launch& launch) {
  if (frozen) run_hook(hook, "suspend", processes, launch);
  for (const pid_t pid : processes) ::kill(pid, frozen ? SIGSTOP : SIGCONT);
  if (!frozen) run_hook(hook, "resume", processes, launch);
}

}  // namespace muster::agent
