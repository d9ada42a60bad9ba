#include "client/shepherd.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "os/process.h"

namespace muster::client {
namespace {

struct Charge {
  JobId job{};      // Zero for none.
  int attempt = 0;  // Zero for the whole job.
  int step = 0;
};

void tell(const os::Fd& leash, const Charge& charge) {
  std::ignore = ::write(leash.get(), &charge, sizeof charge);
}

void cancel(const std::string& address, const Charge& charge) {
  net::Loop loop;
  Result<Client> client = Client::find(loop, address);
  if (!client) return;
  client->note_reached();
  const std::string path = Client::job_path({.id = charge.job});
  if (charge.attempt == 0) {
    std::ignore = client->call<api::Job>("POST", path + "/cancel");
    return;
  }
  const Result<api::Job> job = client->job({.id = charge.job});
  // Then its user has died of the job's own stop signal, and the tasks are to have their grace.
  if (job && job->attempts.back().stopping) return;
  std::ignore = client->call<api::Job>(
      "POST", path + "/steps/cancel",
      body_of(api::StepCancel{.step = charge.step, .attempt = charge.attempt, .grace = 0s}));
  const TaskEnd end{.signal = Signal::kKill, .message = "the command that ran it was killed"};
  std::ignore = client->call<api::Job>(
      "POST", path + "/steps/end",
      body_of(api::StepEnd{.step = charge.step, .attempt = charge.attempt, .end = end}));
}

// Out of reach of the terminal's keys, and holding none of our pipes open.
[[noreturn]] void keep_watch(const std::string& address, int leash) {
  ::setsid();
  ::prctl(PR_SET_NAME, "muster-shepherd");  // Nor of `killall srun`.
  sigset_t all;
  sigfillset(&all);
  ::sigprocmask(SIG_SETMASK, &all, nullptr);
  ::dup2(leash, STDIN_FILENO);
  if (const int nowhere = ::open("/dev/null", O_WRONLY); nowhere >= 0) {
    ::dup2(nowhere, STDOUT_FILENO);
    ::dup2(nowhere, STDERR_FILENO);
  }
  ::closefrom(STDERR_FILENO + 1);
  Charge charge;
  while (::read(STDIN_FILENO, &charge, sizeof charge) > 0) {
  }
  if (charge.job != JobId{}) cancel(address, charge);
  ::_exit(0);
}

}  // namespace

Shepherd::Shepherd(const Client& client) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return;
  const os::Fd theirs(ends[0]);
  leash_ = os::Fd(ends[1]);
  pid_ = ::fork();
  if (pid_ == 0) keep_watch(client.address(), theirs.get());
}

Shepherd::~Shepherd() {
  leash_ = {};
  if (pid_ > 0) os::reap(pid_);
}

void Shepherd::watch(JobId job) const { tell(leash_, {.job = job}); }
void Shepherd::watch(const api::StartedStep& step) const {
  tell(leash_,
       {.job = step.job.id, .attempt = static_cast<int>(step.job.attempts.size()), .step = step.step.number});
}
void Shepherd::dismiss() const { tell(leash_, {}); }

}  // namespace muster::client
