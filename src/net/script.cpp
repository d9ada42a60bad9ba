#include "net/script.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>
#include <utility>

#include "model/text.h"
#include "os/files.h"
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

Script::Script(Loop& loop, const Call& call, Done done)
    : done_(std::move(done)),
      text_{.most = kKeptOutput},
      answer_{.most = call.longest_answer},
      deadline_(loop) {
  if (const Result<> started = start(loop, call); !started) {
    deadline_.after(0s, [this, why = started.error().message] { conclude(why, true); });
    return;
  }
  keep_reading(text_);
  if (answer_.watch) keep_reading(answer_);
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
  const Result<os::Fd> input = os::memory_file(call.input);
  MUSTER_TRY(input);
  Result<os::Pipe> answer = call.longest_answer > 0 ? os::make_pipe() : os::Pipe{};
  MUSTER_TRY(answer);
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
      .input = input->get(),
      .output = (answer->write_end ? answer : pipe)->write_end.get(),
      .errors = pipe->write_end.get()};
  what.arguments.insert(what.arguments.end(), call.words.begin(), call.words.end());
  what.env.emplace("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
  Result<os::Child> child = os::spawn(what);
  MUSTER_TRY(child);
  pid_ = child->pid;
  text_.watch.emplace(loop, std::move(pipe->read_end));
  if (answer->read_end) answer_.watch.emplace(loop, std::move(answer->read_end));
  ended_.emplace(loop, std::move(child->ended));
  return {};
}

ssize_t Script::Outlet::read_some() {
  std::array<char, 65536> buffer;
  const ssize_t count = watch ? ::read(watch->fd(), buffer.data(), buffer.size()) : 0;
  if (count <= 0) return count < 0 && errno == EAGAIN ? -1 : 0;
  kept.append(buffer.data(), count);
  has_lost_some |= kept.size() > most;
  kept.erase(0, kept.size() - std::min(kept.size(), most));
  return count;
}

void Script::keep_reading(Outlet& outlet) {
  outlet.watch->when_readable([this, &outlet] {
    if (outlet.read_some() != 0) keep_reading(outlet);
  });
}

void Script::conclude(std::string failure, bool says_it_all) {
  kill();
  text_.read_some();
  while (!answer_.has_lost_some && answer_.read_some() > 0) {
  }
  deadline_.cancel();
  text_.watch.reset();
  answer_.watch.reset();
  ended_.reset();
  if (answer_.has_lost_some && failure.empty()) {
    failure = fmt::format("answered with more than {} bytes", answer_.most);
    says_it_all = true;
  }
  std::string text = on_one_line(text_.kept);
  if (text.empty() || says_it_all)
    text = text.empty() ? failure : fmt::format("{}, after: {}", failure, text);
  std::exchange(done_, nullptr)(
      {.succeeded = failure.empty(), .text = std::move(text), .answer = std::move(answer_.kept)});
}

// One that is stuck in a driver may never die, so it is not waited for here.
void Script::kill() {
  const pid_t pid = std::exchange(pid_, 0);
  if (pid == 0) return;
  ::kill(-pid, SIGKILL);
  std::thread([pid] { os::reap(pid); }).detach();
}

}  // namespace muster::net
