#pragma once

#include <termios.h>

#include <array>
#include <map>

#include "net/worker.h"
#include "protocol/step_messages.h"

// This process's side of a step's standard streams.
namespace muster::client {

// Whether it is /dev/null, as in most batch jobs, and so is not worth relaying.
[[nodiscard]] bool leads_nowhere(int fd);

// Reads on a thread of its own: a file can't be polled, and a terminal must not be left non-blocking.
class InputReader {
 public:
  InputReader(net::Loop& loop, int fd);
  InputReader(const InputReader&) = delete;
  InputReader& operator=(const InputReader&) = delete;
  ~InputReader();

  // Calls back once, with no bytes at the end.
  void read(std::function<void(std::string)> on_bytes);

 private:
  int fd_;
  os::Fd quit_;
  net::Worker worker_;
};

struct OutputStyle {
  std::array<int, 2> fds{1, 2};
  bool whole_lines = true;                     // So that those of different tasks are never mixed.
  std::function<std::string(int task)> label;  // For the start of each line, if it is set.
};

class OutputPrinter {
 public:
  explicit OutputPrinter(OutputStyle style) : style_(std::move(style)) {}

  // Returns whether it could be written.
  bool print(const protocol::StepOutput& output);
  // Prints that task's lines that have no end.
  void finish(int task);

 private:
  [[nodiscard]] bool write(int task, OutputStream stream, std::string_view text) const;

  OutputStyle style_;
  std::map<std::pair<int, OutputStream>, std::string> unfinished_;
};

// While it lives, every key that is pressed on our terminal, if we have one, goes to the step.
class RawTerminal {
 public:
  RawTerminal();
  RawTerminal(const RawTerminal&) = delete;
  RawTerminal& operator=(const RawTerminal&) = delete;
  ~RawTerminal();

  [[nodiscard]] static protocol::TerminalSize size();

 private:
  std::optional<termios> before_;
};

}  // namespace muster::client
