#include "client/step_streams.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

namespace muster::client {
namespace {

constexpr std::size_t kLongestLine = std::size_t{1} << 20;

std::string read_unless_quitting(int fd, int quit) {
  // In the background, a read of the terminal then fails instead of stopping us.
  sigset_t all;
  sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, nullptr);
  std::string bytes(std::size_t{64} << 10, '\0');
  while (true) {
    std::array watched{pollfd{.fd = fd, .events = POLLIN}, pollfd{.fd = quit, .events = POLLIN}};
    ::poll(watched.data(), watched.size(), -1);
    if (watched[1].revents != 0) return {};
    const ssize_t count = ::read(fd, bytes.data(), bytes.size());
    if (count < 0 && errno == EAGAIN) continue;
    bytes.resize(std::max<ssize_t>(count, 0));
    return bytes;
  }
}

}  // namespace

bool leads_nowhere(int fd) {
  struct stat ours{};
  struct stat null{};
  return ::fstat(fd, &ours) == 0 && S_ISCHR(ours.st_mode) && ::stat("/dev/null", &null) == 0 &&
         ours.st_rdev == null.st_rdev;
}

InputReader::InputReader(net::Loop& loop, int fd)
    : fd_(fd), quit_(::eventfd(0, EFD_CLOEXEC)), worker_(loop) {}
InputReader::~InputReader() { ::eventfd_write(quit_.get(), 1); }

void InputReader::read(std::function<void(std::string)> on_bytes) {
  worker_.run([fd = fd_, quit = quit_.get()] { return read_unless_quitting(fd, quit); }, std::move(on_bytes));
}

bool OutputPrinter::print(const protocol::StepOutput& output) {
  if (!style_.whole_lines && !style_.label) return write(output.task, output.stream, output.bytes);
  std::string& pending = unfinished_[{output.task, output.stream}];
  pending += output.bytes;
  // A progress bar ends its lines with a carriage return.
  const std::size_t whole = pending.size() < kLongestLine ? pending.find_last_of("\r\n") + 1 : pending.size();
  const bool written = write(output.task, output.stream, std::string_view(pending).substr(0, whole));
  pending.erase(0, whole);
  return written;
}

void OutputPrinter::finish(int task) {
  for (const OutputStream stream : {OutputStream::kStdout, OutputStream::kStderr}) {
    const auto rest = unfinished_.extract({task, stream});
    if (rest && !rest.mapped().empty())
      std::ignore = write(task, stream, rest.mapped() + (style_.label ? "\n" : ""));
  }
}

bool OutputPrinter::write(int task, OutputStream stream, std::string_view text) const {
  const int fd = style_.fds.at(std::to_underlying(stream));
  if (!style_.label) return os::write_all(fd, text);
  const std::string label = style_.label(task);
  std::string lines;
  while (!text.empty()) {
    std::size_t length = std::min(text.find_first_of("\r\n"), text.size() - 1) + 1;
    if (text.substr(length - 1).starts_with("\r\n")) ++length;
    lines.append(label).append(text.substr(0, length));
    text.remove_prefix(length);
  }
  return os::write_all(fd, lines);
}

RawTerminal::RawTerminal() {
  termios modes{};
  if (::tcgetattr(STDIN_FILENO, &modes) != 0) return;
  before_ = modes;
  ::cfmakeraw(&modes);
  ::tcsetattr(STDIN_FILENO, TCSANOW, &modes);
}

RawTerminal::~RawTerminal() {
  if (before_) ::tcsetattr(STDIN_FILENO, TCSADRAIN, &*before_);
}

protocol::TerminalSize RawTerminal::size() {
  winsize window{.ws_row = 24, .ws_col = 80};
  ::ioctl(STDIN_FILENO, TIOCGWINSZ, &window);
  return {.rows = window.ws_row, .columns = window.ws_col};
}

}  // namespace muster::client
