#include "agent/step_door.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "agent/task_start.h"
#include "os/unix_socket.h"

namespace muster::agent {
namespace {

// Leaves only the standard streams, which lead nowhere, and `keep`. The rest are root's.
os::Fd close_all_but(const os::Fd& keep) {
  constexpr int kFirstFree = 3;
  ::dup2(keep.get(), kFirstFree);
  ::closefrom(kFirstFree + 1);
  ::fcntl(kFirstFree, F_SETFD, FD_CLOEXEC);
  return os::Fd(kFirstFree);
}

void pass(const os::Fd& orders, const RunnerOrder& order, const os::Fd& connection) {
  os::send_packet(orders, std::as_bytes(std::span(&order, 1)), connection);
}

}  // namespace

void StepRunners::tell(int step, const RunnerOrder& order, const os::Fd& connection) {
  if (!has(step)) {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()) != 0) return;
    os::Fd ours(ends[0]);
    const os::Fd theirs(ends[1]);
    const pid_t pid = fork_as_owner(*launch_, *cgroup_);
    if (pid < 0) return;
    if (pid == 0) {
      run_step(*launch_, step, close_all_but(theirs));
      ::_exit(0);
    }
    runners_.emplace(step, Runner{.pid = pid, .orders = std::move(ours)});
  }
  pass(runners_.at(step).orders, order, connection);
}

void StepRunners::tell_all(const RunnerOrder& order) const {
  for (const auto& [step, runner] : runners_) pass(runner.orders, order, {});
}

bool StepRunners::is_runner(pid_t pid) const {
  return std::ranges::any_of(runners_, [&](const auto& entry) { return entry.second.pid == pid; });
}

std::int64_t StepRunners::count_output() {
  for (const auto& [step, runner] : runners_) {
    for (char note = 0; ::recv(runner.orders.get(), &note, 1, MSG_DONTWAIT) > 0;) ++outputs_;
  }
  return outputs_;
}

void StepRunners::note_exit(pid_t pid) {
  if (launch_->watch_every && is_runner(pid)) std::ignore = count_output();
  std::erase_if(runners_, [&](const auto& entry) { return entry.second.pid == pid; });
}

Result<os::Fd> knock(const std::string& door, const protocol::OpenStep& wanted) {
  Result<os::Fd> connection = os::connect_unix(door);
  MUSTER_TRY(connection);
  if (!os::write_all(connection->get(), protocol::frame(wanted))) return os::cannot("write to", door);
  return connection;
}

// Reads the one message and not a byte more, since the rest is the runner's.
std::optional<StepVisit> answer_door(const os::Fd& door) {
  os::Fd connection(::accept4(door.get(), nullptr, nullptr, SOCK_CLOEXEC));
  const timeval patience{.tv_sec = 2};
  ::setsockopt(connection.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  std::array<char, 256> bytes{};
  const ssize_t count = ::recv(connection.get(), bytes.data(), bytes.size(), MSG_PEEK);
  if (count <= 0) return std::nullopt;
  protocol::FrameReader frames;
  frames.feed({bytes.data(), static_cast<std::size_t>(count)});
  const std::optional<protocol::Message> message = frames.next().value_or(std::nullopt);
  const auto* wanted = message ? std::get_if<protocol::OpenStep>(&*message) : nullptr;
  if (wanted == nullptr || ::recv(connection.get(), bytes.data(), frames.used(), 0) <= 0) return std::nullopt;
  return StepVisit{.wanted = *wanted, .connection = std::move(connection)};
}

}  // namespace muster::agent
