#include "agent/task_start.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <grp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <utility>

#include "agent/container.h"
#include "agent/mps.h"
#include "agent/named_output.h"
#include "agent/staging.h"
#include "format/units.h"
#include "model/text.h"
#include "os/files.h"
#include "os/process.h"
#include "os/users.h"

namespace muster::agent {
namespace {

constexpr char kNodeIsAtFault = 'N';
constexpr char kJobIsAtFault = 'J';
constexpr char kIsUnprepared = 'I';
constexpr int kCannotRun = 126;  // As shells have it.
constexpr int kNotFound = 127;
constexpr const char* kOwnPid = "SLURM_TASK_PID";
constexpr int kScriptFd = 198;  // Out of the way of those that scripts open by number.

// What is looked up before the fork.
struct Plan {
  std::string directory;
  std::vector<gid_t> groups;
  Environment env;
  pid_t supervisor = ::getpid();
  bool tells_pid = false;
};

Plan plan_for(const protocol::Launch& launch) {
  const std::optional<os::Account> account = os::find_account(launch.user.uid);
  const std::string home = account ? account->home : "/";
  Plan plan{.directory = launch.directory.empty() ? home : launch.directory};
  if (os::is_root()) plan.groups = os::groups_of(launch.user, account);

  Environment& env = plan.env = launch.secret_env;
  env.insert(launch.env.begin(), launch.env.end());
  env["PWD"] = plan.directory;
  // That of a job which runs in its owner's home, which only the node knows.
  if (!launch.checkpoint_dir.empty() && !launch.checkpoint_dir.starts_with('/'))
    env["MUSTER_CHECKPOINT_DIR"] = plan.directory + "/" + launch.checkpoint_dir;
  // Slurm's scripts look for it, and only the process itself knows it.
  env.erase(kOwnPid);
  plan.tells_pid = env.contains("SLURM_PROCID");
  env.insert({{"HOME", home},
              {"USER", launch.user.name},
              {"LOGNAME", launch.user.name},
              {"PATH", "/usr/local/bin:/usr/bin:/bin"}});

  return plan;
}

Result<> become_user(const User& user, const Plan& plan) {
  const uid_t uid = std::to_underlying(user.uid);
  const gid_t gid = std::to_underlying(user.gid);
  if (os::is_root() && (::setgroups(plan.groups.size(), plan.groups.data()) != 0 || ::setgid(gid) != 0)) {
    return os::cannot("take on the groups of", user.name);
  }
  if (::setuid(uid) != 0) return os::cannot("become the user", user.name);
  // After the change of user, which clears it.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != plan.supervisor) return fail(ErrorCode::kSystem, "the supervisor is gone");
  return {};
}

// If they have gone offline, the task runs where it can.
void pin_to(const std::vector<int>& cpus) {
  if (cpus.empty()) return;
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int cpu : cpus) CPU_SET(cpu, &set);
  ::sched_setaffinity(0, sizeof set, &set);
}

Result<> redirect_input(const std::string& path) {
  if (path.empty()) return {};
  const os::Fd file(::open(path.c_str(), O_RDONLY | O_NOCTTY | O_CLOEXEC));
  if (!file) return os::cannot("read input from", path);
  ::dup2(file.get(), STDIN_FILENO);
  return {};
}

Result<> redirect(int stream, const std::string& path, int pipe_or_span, bool truncate) {
  if (path.empty()) {
    ::dup2(pipe_or_span, stream);
    return {};
  }
  std::ignore = os::make_folders(os::parent_of(path), 0777);
  const os::Fd file(::open(
      path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY | O_CLOEXEC | (truncate ? O_TRUNC : 0), 0666));
  if (!file) return os::cannot("write output to", path);
  note_start(pipe_or_span, file);
  ::dup2(file.get(), stream);
  return {};
}

// The script lives in memory, so it needs no shared folder and leaves nothing behind. We read its #! line
// ourselves, since a kernel may forbid executing such a file.
Result<std::vector<std::string>> script_command(std::string_view script,
                                                const std::vector<std::string>& arguments) {
  const os::Fd file(::memfd_create("script", MFD_CLOEXEC));
  if (!file || !os::write_all(file.get(), script) || ::dup2(file.get(), kScriptFd) < 0) {
    return os::cannot("hold the script");
  }
  std::string_view line =
      script.starts_with("#!") ? format::trimmed(script.substr(2, script.find('\n') - 2)) : "";
  if (line.empty()) line = "bash";
  const std::size_t space = std::min(line.find_first_of(" \t"), line.size());
  std::vector<std::string> words{std::string(line.substr(0, space))};
  if (space < line.size()) words.emplace_back(format::trimmed(line.substr(space)));
  words.push_back(fmt::format("/proc/{}/fd/{}", ::getpid(), kScriptFd));
  words.insert(words.end(), arguments.begin(), arguments.end());
  return words;
}

void restore_signals() {
  // By the system call, since the C library refuses to touch the two that its posix_spawn leaves ignored.
  const std::array<std::uint64_t, 4> default_action{};
  for (int number = 1; number < NSIG; ++number) {
    ::syscall(SYS_rt_sigaction, number, default_action.data(), nullptr, NSIG / 8);
  }
  sigset_t none;
  sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
}

Error why_not_run(const std::string& program, int code) {
  if (code != ENOENT) return os::cannot("run", program, code).error();
  const bool searched = !program.contains('/');
  std::string message =
      fmt::format("the program {} was not found{}", in_quotes(program), searched ? " on the job's PATH" : "");
  if (searched && os::exists(program))
    message += fmt::format("; for the file in its directory, write ./{}", program);
  if (searched && program.contains(' ')) message += "; for a line of shell, write: bash -c 'LINE'";
  if (!searched && os::exists(program)) {
    message = fmt::format(
        "the interpreter of {} was not found; check its #! line, and that its lines don't end in CRLF",
        in_quotes(program));
  }
  return {.code = ErrorCode::kNotFound, .message = message};
}

// As far as the node's hard limit allows.
void set_soft_limit(int resource, std::optional<Bytes> wanted) {
  rlimit limit{};
  if (!wanted || ::getrlimit(resource, &limit) != 0) return;
  limit.rlim_cur =
      wanted == Ulimits::kUnlimited ? limit.rlim_max : std::min<rlim_t>(wanted->count, limit.rlim_max);
  ::setrlimit(resource, &limit);
}

Result<> make_checkpoint_dir(const protocol::Launch& launch) {
  if (launch.checkpoint_dir.empty()) return {};
  const Result<> made = os::make_folders(launch.checkpoint_dir, 0777);
  return launch.needs_checkpoint_dir ? made : Result<>();
}

// Returns only if it fails: with kUnavailable if that is for want of its container or its data.
Result<> become_program(const protocol::Launch& launch, Plan plan, int out, int err) {
  ::umask(std::to_underlying(launch.umask.value_or(Umask{022})));
  MUSTER_TRY(launch.only_uploads ? send_outputs(launch, plan.env) : bring_data(launch, plan.env));
  if (launch.only_uploads || launch.task.is_fetch()) ::_exit(0);
  if (::chdir(plan.directory.c_str()) != 0) return os::cannot("enter the directory", plan.directory);
  MUSTER_TRY(redirect(STDOUT_FILENO, launch.output, out, launch.truncate_output));
  MUSTER_TRY(redirect(STDERR_FILENO, launch.error, launch.split_stderr ? err : STDOUT_FILENO,
                      launch.truncate_output));
  MUSTER_TRY(redirect_input(launch.input));
  MUSTER_TRY(make_checkpoint_dir(launch));

  auto words = launch.script.empty() ? launch.command.words : script_command(launch.script, launch.arguments);
  MUSTER_TRY(words);
  if (plan.tells_pid) plan.env[kOwnPid] = std::to_string(::getpid());
  restore_signals();
  if (!launch.mps.empty()) start_mps_daemon(launch.mps, plan.env);
  if (!launch.container.image.empty()) {
    if (const Result<> entered = enter_container(launch, plan.env, *words); !entered)
      return fail(ErrorCode::kUnavailable, to_text(entered.error()));
  }
  const std::vector<std::string> assignments = os::assignments(plan.env);
  std::vector<char*> variables = os::c_strings(assignments);
  environ = variables.data();  // So that the program is sought on the job's PATH.
  set_soft_limit(RLIMIT_STACK, launch.ulimit.value_or(Ulimits{}).stack);
  set_soft_limit(RLIMIT_CORE, launch.ulimit.value_or(Ulimits{}).core);
  ::execvp(words->front().c_str(), os::c_strings(*words).data());
  return std::unexpected(why_not_run(words->front(), errno));
}

[[noreturn]] void complain(int to, char culprit, const Error& error) {
  std::ignore = os::write_all(to, culprit + error.message);
  ::_exit(error.code == ErrorCode::kNotFound ? kNotFound : kCannotRun);
}

[[noreturn]] void complain_of_job(int to, const Error& error) {
  complain(to, error.code == ErrorCode::kUnavailable ? kIsUnprepared : kJobIsAtFault, error);
}

// What the node mounts later still reaches the task, but not the other way round.
Result<> mount_own_tmp(const std::string& folder) {
  if (folder.empty()) return {};
  if (::unshare(CLONE_NEWNS) != 0 || ::mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0 ||
      ::mount(folder.c_str(), "/tmp", nullptr, MS_BIND, nullptr) != 0)
    return os::cannot("give the job a /tmp of its own");
  return {};
}

void enter_task(const protocol::Launch& launch, const Plan& plan, const TaskCgroup& cgroup, int complaint) {
  ::setsid();
  if (const Result<> joined = cgroup.join(); !joined) complain(complaint, kNodeIsAtFault, joined.error());
  if (const Result<> mounted = mount_own_tmp(launch.provisions.tmp); !mounted)
    complain(complaint, kNodeIsAtFault, mounted.error());
  pin_to(launch.cpu_set);
  if (const Result<> became = become_user(launch.user, plan); !became)
    complain(complaint, kJobIsAtFault, became.error());
}

bool raise_limit(int resource, rlim_t soft, rlim_t hard) {
  if (const rlimit wanted{.rlim_cur = soft, .rlim_max = hard}; ::setrlimit(resource, &wanted) == 0)
    return true;
  rlimit allowed{};
  ::getrlimit(resource, &allowed);
  allowed.rlim_cur = std::min(soft, allowed.rlim_max);
  ::setrlimit(resource, &allowed);
  return false;
}

}  // namespace

Result<StartedProcess> start_process(const protocol::Launch& launch, TaskCgroup& cgroup, int out, int err) {
  Plan plan = plan_for(launch);
  Result<os::Pipe> complaints = os::make_pipe();
  MUSTER_TRY(complaints);
  const pid_t pid = cgroup.fork_into();
  if (pid < 0) return os::cannot("start a process");
  if (pid > 0) return StartedProcess{.pid = pid, .complaint = std::move(complaints->read_end)};

  const int complaint = complaints->write_end.get();
  enter_task(launch, plan, cgroup, complaint);
  complain_of_job(complaint, become_program(launch, std::move(plan), out, err).error());
}

pid_t fork_as_owner(const protocol::Launch& launch, TaskCgroup& cgroup) {
  const Plan plan = plan_for(launch);
  const pid_t pid = cgroup.fork_into();
  if (pid != 0) return pid;
  enter_task(launch, plan, cgroup, -1);
  // It has a copy of the supervisor's memory, which has held other users' variables.
  ::prctl(PR_SET_DUMPABLE, 0);
  return 0;
}

Result<StartedProcess> start_program(const protocol::Launch& launch, const Streams& streams) {
  Plan plan = plan_for(launch);
  Result<os::Pipe> complaints = os::make_pipe();
  MUSTER_TRY(complaints);
  const pid_t pid = ::fork();
  if (pid < 0) return os::cannot("start a process");
  if (pid > 0) return StartedProcess{.pid = pid, .complaint = std::move(complaints->read_end)};

  ::setsid();
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (streams.in >= 0) ::dup2(streams.in, STDIN_FILENO);
  if (streams.is_terminal) ::ioctl(STDIN_FILENO, TIOCSCTTY, 0);
  complain_of_job(complaints->write_end.get(),
                  become_program(launch, std::move(plan), streams.out, streams.err).error());
}

std::string note_status(TaskEnd& end, int wait_status) {
  if (WIFSIGNALED(wait_status)) {
    end.signal = static_cast<Signal>(WTERMSIG(wait_status));
    return "was killed by signal " + format::signal_name(*end.signal);
  }
  end.exit_code = WEXITSTATUS(wait_status);
  return fmt::format("exited with code {}", *end.exit_code);
}

std::chrono::microseconds cpu_time_of(const rusage& used) {
  return std::chrono::seconds(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
         std::chrono::microseconds(used.ru_utime.tv_usec + used.ru_stime.tv_usec);
}

std::optional<Complaint> complaint_of(const StartedProcess& process) {
  std::array<char, 8192> text;
  const ssize_t count = ::read(process.complaint.get(), text.data(), text.size());
  if (count <= 0) return std::nullopt;
  const Ending of_job = text[0] == kIsUnprepared ? Ending::kUnprepared : Ending::kNotStarted;
  return Complaint{.cause = text[0] == kNodeIsAtFault ? Ending::kNodeFault : of_job,
                   .message = std::string(text.data() + 1, count - 1)};
}

bool raise_task_limits() {
  // Higher would slow the programs that close every possible descriptor. They can raise it themselves.
  raise_limit(RLIMIT_NOFILE, 131'072, 1'048'576);
  return raise_limit(RLIMIT_MEMLOCK, RLIM_INFINITY, RLIM_INFINITY);
}

}  // namespace muster::agent
