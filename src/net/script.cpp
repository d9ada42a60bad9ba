#include "net/script.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>
#include <utility>

#include "model/text.h"
#include "os/process.h"

namespace muster::net {
namespace {

constexpr std::size_t kKeptOutput = 1024;

std::string on_one_line(std::string_view text) {
  std::string line;
  while (!text.empty()) {
    std::string_view part = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    part = part.substr(0, part.find_last_not_of(" \t\r") + 1);
    if (!part.empty()) line += fmt::format("{}{}", line.empty() ? "" : " | ", part);
  }
  return line;
}

}  // namespace

Script::Script(Loop& loop, const Call& call, Done done) : done_(std::move(done)), deadline_(loop) {
  if (const Result<> started = start(loop, call); !started) {
    deadline_.after(0s, [this, why = started.error().message] { conclude(why, true); });
    return;
  }
  keep_reading();
  deadline_.after(call.timeout, [this, timeout = call.timeout] {
    conclude("did not end within " + to_text(timeout), true);
  });
  ended_->when_readable([this] {
    ::kill(-pid_, SIGKILL);  // Before it is reaped, while its group can't be another's.
    const int status = os::reap(std::exchange(pid_, 0));
    conclude(status == 0 ? "" : fmt::format("exited with code {}", status), false);
  });
}

Script::~Script() { kill(); }

Result<> Script::start(Loop& loop, const Call& call) {
  const os::Fd input(::memfd_create("input", MFD_CLOEXEC));
  if (!input || !os::write_all(input.get(), call.input) || ::lseek(input.get(), 0, SEEK_SET) != 0)
    return os::cannot("hold its input");
  Result<os::Pipe> pipe = os::make_pipe();
  MUSTER_TRY(pipe);
  Result<os::Pipe> lifeline = os::make_pipe();
  MUSTER_TRY(lifeline);
  ::fcntl(lifeline->read_end.get(), F_SETFL, 0);
  lifeline_ = std::move(lifeline->write_end);
  // Through a shell, since we would wait with a program that is on a file system that hangs. It leaves a
  // process in the group that reads the lifeline, which ends only when we do.
  os::Spawn what{
      .program = "/bin/sh",
      .arguments = {"sh", "-c", R"sh(( (read -r _ <&3; kill -9 0) >&- 2>&- & ); exec "$@" 3<&-)sh", "sh"},
      .env = call.env,
      .pass_as_3 = lifeline->read_end.get(),
      .detached = true,
      .input = input.get(),
      .output = pipe->write_end.get()};
  what.arguments.insert(what.arguments.end(), call.words.begin(), call.words.end());
  what.env.emplace("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
  Result<os::Child> child = os::spawn(what);
  MUSTER_TRY(child);
  pid_ = child->pid;
  outlet_.emplace(loop, std::move(pipe->read_end));
  ended_.emplace(loop, std::move(child->ended));
  return {};
}

bool Script::read_some() {
  std::array<char, 65536> buffer;
  const ssize_t count = ::read(outlet_->fd(), buffer.data(), buffer.size());
  if (count <= 0) return count < 0 && errno == EAGAIN;
  output_.append(buffer.data(), count);
  output_.erase(0, output_.size() - std::min(output_.size(), kKeptOutput));
  return true;
}

void Script::keep_reading() {
  outlet_->when_readable([this] {
    if (read_some()) keep_reading();
  });
}

void Script::conclude(const std::string& failure, bool says_it_all) {
  kill();
  if (outlet_) read_some();
  deadline_.cancel();
  outlet_.reset();
  ended_.reset();
  std::string text = on_one_line(output_);
  if (text.empty() || says_it_all)
    text = text.empty() ? failure : fmt::format("{}, after: {}", failure, text);
  std::exchange(done_, nullptr)({.succeeded = failure.empty(), .text = std::move(text)});
}

// One that is stuck in a driver may never die, so it is not waited for here.
void Script::kill() {
  const pid_t pid = std::exchange(pid_, 0);
  if (pid == 0) return;
  ::kill(-pid, SIGKILL);
  std::thread([pid] { os::reap(pid); }).detach();
}

}  // namespace muster::net
