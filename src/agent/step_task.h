#pragma once

#include <poll.h>
#include <sys/resource.h>

#include <array>
#include <functional>
#include <span>

#include "agent/task_start.h"

namespace muster::agent {

// One task of a step: its first process, and its three streams.
class StepTask {
 public:
  using Sink = std::function<void(protocol::StepOutput)>;
  static constexpr std::size_t kWatches = 3;

  [[nodiscard]] static Result<StepTask> start(const protocol::Launch& job, const protocol::RunStep& step,
                                              const protocol::StepProgram& program, const Environment& extra);

  // Zero once it has been concluded.
  [[nodiscard]] pid_t pid() const { return process_.pid; }
  void signal(Signal signal) const;
  void resize(const protocol::TerminalSize& size) const;

  // No bytes end its input.
  void feed(std::string_view bytes);
  [[nodiscard]] bool has_taken_input() const { return unwritten_.empty(); }

  // To be polled, and then passed to `serve`.
  [[nodiscard]] std::array<pollfd, kWatches> watches(bool with_output) const;
  void serve(std::span<const pollfd> polled, const Sink& sink);
  // All that it has written so far.
  void drain(const Sink& sink);

  [[nodiscard]] protocol::ProgramEnded conclude(int status, const rusage& used);

 private:
  [[nodiscard]] Result<Streams> open_terminal(const protocol::TerminalSize& size,
                                              std::vector<os::Fd>& theirs);
  [[nodiscard]] Result<Streams> open_pipes(const protocol::StepProgram& program, std::vector<os::Fd>& theirs);
  bool pump(OutputStream stream, const Sink& sink);
  void write_input();

  int task_ = 0;
  StartedProcess process_;
  std::array<os::Fd, 2> outlets_;
  os::Fd inlet_;
  std::string unwritten_;
  bool on_terminal_ = false;
};

// Once for all tasks, since several may share a file.
void empty_output_files(const protocol::Launch& job, const protocol::RunStep& step);

}  // namespace muster::agent
