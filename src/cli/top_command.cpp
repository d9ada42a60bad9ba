#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "cli/commands.h"
#include "cli/overview_text.h"
#include "cli/terminal.h"
#include "client/step_streams.h"
#include "format/units.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/log.h"

namespace muster::cli {
namespace {

constexpr const char* kPath = "/v1/overview";

// Has the terminal until a key or a signal says that it is enough.
class Top {
 public:
  Top(client::Client& client, os::Fd keyboard, api::Overview first, Duration interval)
      : client_(client),
        overview_(std::move(first)),
        interval_(interval),
        keys_(client.loop(), std::move(keyboard)) {
    print("\x1b[?1049h\x1b[?25l");  // The other screen, without a cursor.
  }
  Top(const Top&) = delete;
  Top& operator=(const Top&) = delete;
  ~Top() { print("\x1b[?25h\x1b[?1049l"); }

  void run() {
    await_key();
    show_and_go_on();
    client_.loop().run();
  }

 private:
  void await_key() {
    keys_.when_readable([this] {
      std::array<char, 64> typed{};
      const ssize_t count = ::read(keys_.fd(), typed.data(), typed.size());
      const bool is_over = count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR);
      const bool has_quit =
          std::string_view(typed.data(), std::max<ssize_t>(count, 0)).find_first_of("qQ\x03\x04") !=
          std::string_view::npos;
      is_over || has_quit ? client_.loop().stop() : await_key();
    });
  }

  void show_and_go_on() {
    draw();
    pause_.after(interval_, [this] {
      call_.emplace(client_.loop(), client_.endpoint(), client_.request("GET", kPath), 10s,
                    net::HttpCall::Handlers{.on_done = [this](Result<net::HttpMessage> answer) {
                      take(client_.interpret(std::move(answer)));
                    }});
    });
  }

  void take(const Result<std::string>& json) {
    Result<api::Overview> fresh =
        json ? format::from_json<api::Overview>(*json) : std::unexpected(json.error());
    trouble_ = fresh ? "" : fresh.error().message;
    if (fresh) overview_ = std::move(*fresh);
    show_and_go_on();
  }

  void draw() const {
    const protocol::TerminalSize size = client::RawTerminal::size();
    const std::size_t width = size.columns > 0 ? size.columns : 80;
    const std::size_t height = std::max(size.rows > 0 ? size.rows : 24, 3);
    const std::string time = os::local_time(overview_.at);
    const std::string title = fitted(
        os::printable(trouble_.empty() ? fmt::format("muster at {}, {}; q quits", client_.address(), time)
                                       : fmt::format("STALE since {}, trying on: {}", time, trouble_)),
        width);
    std::string screen = fmt::format("\x1b[H\x1b[{}m{}{}\x1b[m\r\n\x1b[K", trouble_.empty() ? "7" : "41;97",
                                     title, std::string(width - width_of(title), ' '));
    const std::string body = overview_text(overview_, width, height - 2);
    std::string_view rest = body;
    for (std::size_t row = 2; row < height; ++row) {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      screen += fmt::format("\r\n\x1b[K{}", fitted(line, width));
      rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    }
    print(screen);
  }

  client::Client& client_;
  api::Overview overview_;
  Duration interval_;
  std::string trouble_;
  client::RawTerminal raw_;
  net::Watch keys_;
  net::Signals signals_{client_.loop(), {SIGWINCH, SIGINT, SIGTERM, SIGHUP}, [this](int number) {
                          number == SIGWINCH ? draw() : client_.loop().stop();
                        }};
  net::Timer pause_{client_.loop()};
  std::optional<net::HttpCall> call_;
};

Result<int> top(client::Client& client, const Invocation& invocation) {
  const Result<Duration> interval =
      invocation.has("every") ? format::parse_duration(invocation.text("every")) : 2s;
  if (!interval || *interval < 100ms)
    return fail(ErrorCode::kInvalid, "--every must be a duration of at least 0.1s", "write it like 5s");
  Result<api::Overview> overview = client.call<api::Overview>("GET", kPath);
  MUSTER_TRY(overview);
  // Opened anew, since watching it makes it non-blocking, and standard input is shared with the shell.
  Result<os::Fd> keyboard = os::open_file("/dev/tty", O_RDONLY);
  if (invocation.has("json")) {
    print_json(*overview);
  } else if (invocation.has("once") || !keyboard || ::isatty(STDIN_FILENO) != 1 ||
             ::isatty(STDOUT_FILENO) != 1) {
    print(overview_text(*overview, terminal_width(), std::nullopt));
  } else {
    Top(client, std::move(*keyboard), std::move(*overview), *interval).run();
  }
  return 0;
}

}  // namespace

Command top_command() {
  return {.name = "top",
          .section = "Insight",
          .summary = "Watch GPUs, queues, waits and what needs attention",
          .flags = {{.name = "every", .value = "DURATION", .help = "How often to look; default: 2s"},
                    {.name = "once", .help = "Print it once, as it does without a terminal"},
                    kJsonFlag,
                    kServerFlag},
          .details =
              "In a bar, █ is busy, ▒ allocated but idle or not measured, · free, and x offline or unfit. A "
              "job is blocked by a hold, another job or a time.",
          .examples = {"muster top", "muster top --json"},
          .run = with_client<top>};
}

}  // namespace muster::cli
