#include "agent/step_task.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "format/units.h"
#include "model/text.h"
#include "os/clock.h"
#include "os/files.h"

namespace muster::agent {
namespace {

constexpr const char* kVisibleGpus = "CUDA_VISIBLE_DEVICES";

// The user may be on another node, and so have that node's.
bool describes_the_node(const std::string& variable) {
  return variable.starts_with("MUSTER_") || variable.starts_with("CUDA_MPS_") || variable == "PET_NODE_RANK";
}

std::string visible_gpus(const protocol::Launch& job, const std::vector<int>& positions) {
  const auto all = job.env.find(kVisibleGpus);
  if (all == job.env.end()) return {};
  const std::vector<std::string_view> names = format::split(all->second, ',');
  std::vector<std::string> own;
  for (const int position : positions) {
    if (position >= 0 && position < std::ssize(names)) own.emplace_back(names[position]);
  }
  return joined(own, ",");
}

const std::string& directory_of(const protocol::Launch& job, const protocol::RunStep& step) {
  return step.directory.empty() ? job.directory : step.directory;
}

protocol::Launch launch_for(const protocol::Launch& job, const protocol::RunStep& step,
                            const protocol::StepProgram& program, Environment env) {
  // Inserting never replaces, so the strongest come first.
  env.emplace(kVisibleGpus, visible_gpus(job, program.gpus));
  env.insert(program.env.begin(), program.env.end());
  for (const auto& variable : job.env) {
    if (describes_the_node(variable.first)) env.insert(variable);
  }
  env.insert(step.env.begin(), step.env.end());
  if (step.in_job_env) env.insert(job.env.begin(), job.env.end());
  return {.task = job.task,
          .user = job.user,
          .command = program.command.words.empty() ? step.command : program.command,
          .directory = directory_of(job, step),
          .env = std::move(env),
          .umask = step.umask ? step.umask : job.umask,
          .ulimit = step.ulimit ? step.ulimit : job.ulimit,
          .output = program.output,
          .error = program.error,
          .input = program.input,
          .split_stderr = !program.merge_error,
          .secret_env = job.secret_env,
          .container = step.container.image.empty() ? job.container : step.container,
          .containers = job.containers,
          .provisions = job.provisions};
}

Result<> check_container(const protocol::Launch& job, const Container& container) {
  MUSTER_TRY(validate(container));
  if (container.image.empty()) return {};
  const std::string image = full_image_name(container.image).value();
  for (const ImagePatterns& allowed : job.allowed_images) {
    if (!matches_any(allowed, image))
      return fail(ErrorCode::kForbidden,
                  "the site does not allow the image " + image + ", but only " + listed(allowed));
  }
  return {};
}

}  // namespace

Result<StepTask> StepTask::start(const protocol::Launch& job, const protocol::RunStep& step,
                                 const protocol::StepProgram& program, const Environment& extra) {
  MUSTER_TRY(check_container(job, step.container));
  StepTask task;
  task.task_ = program.task;
  std::vector<os::Fd> theirs;
  const Result<Streams> streams = step.terminal && program.task == 0
                                      ? task.open_terminal(*step.terminal, theirs)
                                      : task.open_pipes(program, theirs);
  MUSTER_TRY(streams);
  Result<StartedProcess> process = start_program(launch_for(job, step, program, extra), *streams);
  MUSTER_TRY(process);
  task.process_ = std::move(*process);
  return task;
}

Result<Streams> StepTask::open_terminal(const protocol::TerminalSize& size, std::vector<os::Fd>& theirs) {
  inlet_ = os::Fd(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK));
  if (!inlet_ || ::unlockpt(inlet_.get()) != 0) return os::cannot("open a terminal");
  const os::Fd& terminal =
      theirs.emplace_back(::ioctl(inlet_.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC));
  if (!terminal) return os::cannot("open a terminal");
  outlets_[0] = os::Fd(::fcntl(inlet_.get(), F_DUPFD_CLOEXEC, 0));
  on_terminal_ = true;
  resize(size);
  return Streams{.in = terminal.get(), .out = terminal.get(), .err = terminal.get(), .is_terminal = true};
}

Result<Streams> StepTask::open_pipes(const protocol::StepProgram& program, std::vector<os::Fd>& theirs) {
  Streams streams;
  for (const auto& [outlet, inlet, is_sent] :
       {std::tuple(outlets_.data(), &streams.out, program.output.empty()),
        {&outlets_[1], &streams.err, program.error.empty() && !program.merge_error}}) {
    if (!is_sent) continue;
    Result<os::Pipe> pipe = os::make_pipe();
    MUSTER_TRY(pipe);
    *outlet = std::move(pipe->read_end);
    *inlet = theirs.emplace_back(std::move(pipe->write_end)).get();
  }
  if (!program.takes_input) return streams;
  Result<os::Pipe> pipe = os::make_pipe();
  MUSTER_TRY(pipe);
  ::fcntl(pipe->read_end.get(), F_SETFL, 0);
  ::fcntl(pipe->write_end.get(), F_SETFL, O_NONBLOCK);
  inlet_ = std::move(pipe->write_end);
  streams.in = theirs.emplace_back(std::move(pipe->read_end)).get();
  return streams;
}

void StepTask::signal(Signal signal) const {
  if (pid() != 0) ::kill(pid(), std::to_underlying(signal));
}

void StepTask::resize(const protocol::TerminalSize& size) const {
  const winsize window{.ws_row = static_cast<std::uint16_t>(size.rows),
                       .ws_col = static_cast<std::uint16_t>(size.columns)};
  if (on_terminal_) ::ioctl(outlets_[0].get(), TIOCSWINSZ, &window);
}

void StepTask::feed(std::string_view bytes) {
  constexpr std::string_view kControlD = "\x04";
  if (bytes.empty() && !on_terminal_) inlet_ = {};
  if (!inlet_) return;
  unwritten_ += bytes.empty() ? kControlD : bytes;
  write_input();
}

void StepTask::write_input() {
  const ssize_t count = ::write(inlet_.get(), unwritten_.data(), unwritten_.size());
  if (count > 0) unwritten_.erase(0, count);
  if (count >= 0 || errno == EAGAIN) return;
  inlet_ = {};
  unwritten_.clear();
}

std::array<pollfd, StepTask::kWatches> StepTask::watches(bool with_output) const {
  return {pollfd{.fd = with_output ? outlets_[0].get() : -1, .events = POLLIN},
          pollfd{.fd = with_output ? outlets_[1].get() : -1, .events = POLLIN},
          pollfd{.fd = unwritten_.empty() ? -1 : inlet_.get(), .events = POLLOUT}};
}

void StepTask::serve(std::span<const pollfd> polled, const Sink& sink) {
  if (polled[0].revents != 0) pump(OutputStream::kStdout, sink);
  if (polled[1].revents != 0) pump(OutputStream::kStderr, sink);
  if (polled[2].revents != 0) write_input();
}

bool StepTask::pump(OutputStream stream, const Sink& sink) {
  os::Fd& outlet = outlets_.at(std::to_underlying(stream));
  if (!outlet) return false;
  std::array<char, 65536> buffer;
  const ssize_t count = ::read(outlet.get(), buffer.data(), buffer.size());
  if (count == 0 || (count < 0 && errno != EAGAIN)) outlet = {};
  if (count > 0) sink({.task = task_, .stream = stream, .bytes = std::string(buffer.data(), count)});
  return count > 0;
}

void StepTask::drain(const Sink& sink) {
  // Bounded, since something that it has left behind may write on.
  for (const OutputStream stream : {OutputStream::kStdout, OutputStream::kStderr}) {
    for (int pieces = 0; pieces < 32 && pump(stream, sink); ++pieces) {
    }
  }
}

protocol::ProgramEnded StepTask::conclude(int status, const rusage& used) {
  TaskEnd end{.at = os::now(), .peak_memory = kKibibyte * used.ru_maxrss, .cpu_ms = cpu_time_of(used) / 1ms};
  const std::string how = note_status(end, status);
  if (std::optional<Complaint> complaint = complaint_of(process_)) {
    end.cause = Ending::kNotStarted;
    end.message = std::move(complaint->message);
  } else if (!end.succeeded()) {
    end.message = how;
  }
  process_ = {};
  inlet_ = {};
  unwritten_.clear();
  return {.task = task_, .end = std::move(end)};
}

void empty_output_files(const protocol::Launch& job, const protocol::RunStep& step) {
  for (const protocol::StepProgram& program : step.programs) {
    for (const std::string& path : {program.output, program.error}) {
      if (path.empty()) continue;
      std::ignore =
          ::truncate((path.starts_with('/') ? path : directory_of(job, step) + "/" + path).c_str(), 0);
    }
  }
}

}  // namespace muster::agent
