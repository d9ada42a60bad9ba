// Many nodes in one process, and users who submit to them. They speak the real protocols to a server on this
// machine, and their tasks are only timers.
#include <fmt/core.h>
#include <unistd.h>

#include <list>
#include <span>
#include <thread>

#include "format/units.h"
#include "model/limits.h"
#include "os/clock.h"
#include "os/fd.h"
#include "os/memory.h"
#include "os/process.h"
#include "pretend_node.h"
#include "protocol/endpoint.h"
#include "submitters.h"

namespace muster {
namespace {

constexpr const char* kUsage = R"(usage: bench_load SERVER NODES DURATION [NODES_IN_A_RACK]
       bench_load config NODES
SERVER is a socket, or http://127.0.0.1:PORT with MUSTER_JOIN_TOKEN and MUSTER_TOKEN.
If MUSTER_BENCH_KINDS is set (see mix.h), each line of input is an order, and is answered in JSON:
  CONNECTIONS COUNT MOST_LIVE LENGTH DURATION
submits COUNT jobs of about that LENGTH, while fewer than MOST_LIVE have yet to end, for at most DURATION.)";

void say(const std::string& line) { std::ignore = os::write_all(STDOUT_FILENO, line + "\n"); }

class Fleet {
 public:
  Fleet(net::Loop& loop, Site site) : loop_(loop), site_(std::move(site)) {
    constexpr int kAtOnce = 16;
    for (int first = 0; first < kAtOnce; ++first) add_node();
  }

  Census census;

 private:
  void add_node() {
    if (std::ssize(nodes_) == site_.nodes) return;
    nodes_.emplace_back(loop_, site_, static_cast<int>(nodes_.size()), census, [this] {
      if (++census.joined == site_.nodes) say(fmt::format("{} nodes have joined", site_.nodes));
      add_node();
    });
  }

  net::Loop& loop_;
  Site site_;
  std::list<PretendNode> nodes_;
};

// Carries out the orders on standard input, one at a time.
class Crowd {
 public:
  Crowd(net::Loop& loop, net::Endpoint server, Census& census, int kinds)
      : loop_(loop),
        server_(std::move(server)),
        census_(census),
        mix_(kinds),
        input_(loop, os::Fd(::dup(STDIN_FILENO))),
        review_(loop) {
    await_order();
  }

 private:
  void await_order() {
    input_.when_readable([this] {
      std::string line(256, '\0');
      line.resize(std::max<ssize_t>(::read(input_.fd(), line.data(), line.size()), 0));
      const Result<> begun = line.empty() ? Result<>() : begin(format::split(format::trimmed(line), ' '));
      if (!begun) census_.failure = begun.error();
      if (!begun || line.empty()) loop_.stop();
    });
  }

  Result<> begin(const std::vector<std::string_view>& words) {
    if (words.size() != 5) return fail(ErrorCode::kInvalid, kUsage);
    const Result<std::int64_t> connections = format::parse_integer(words[0], 1, 1000);
    MUSTER_TRY(connections);
    const Result<std::int64_t> count = format::parse_integer(words[1], 1, INT64_MAX);
    MUSTER_TRY(count);
    const Result<std::int64_t> most_live = format::parse_integer(words[2], 1, INT64_MAX);
    MUSTER_TRY(most_live);
    const Result<Duration> length = format::parse_duration(words[3]);
    MUSTER_TRY(length);
    const Result<Duration> duration = format::parse_duration(words[4]);
    MUSTER_TRY(duration);

    count_ = *count;
    began_ = os::now();
    until_ = began_ + *duration;
    before_ = census_;
    const auto wants_more = [this, most = *most_live](std::int64_t sent) {
      return sent < count_ && os::now() < until_ && submitted_ + sent - census_.completed < most;
    };
    submitters_.emplace(loop_, server_, os::variable("MUSTER_TOKEN"), mix_,
                        Submitters::Plan{.connections = static_cast<int>(*connections),
                                         .mean_length = std::max(*length, 1ms),
                                         .wants_more = wants_more});
    review_.after(100ms, [this] { review(); });
    poll();
    return {};
  }

  // While an order lasts, the loop naps instead of waiting on its sockets. Else each of the server's writes
  // would pay for waking it, as none does for a peer on another machine.
  void poll() {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    if (submitters_) loop_.post([this] { poll(); });
  }

  void review() {
    if (submitters_->failure()) {
      census_.failure = submitters_->failure();
      loop_.stop();
    } else if (submitters_->are_idle() && (submitters_->acknowledged() == count_ || os::now() >= until_)) {
      say(fmt::format(
          R"({{"seconds":{},"acknowledged":{},"put_off":{},"completed":{},"evicted":{},"cut_off":{}}})",
          std::chrono::duration<double>(os::now() - began_).count(), submitters_->acknowledged(),
          submitters_->put_off(), census_.completed - before_.completed, census_.evicted - before_.evicted,
          census_.cut_off - before_.cut_off));
      submitted_ += submitters_->acknowledged();
      submitters_.reset();
      await_order();
    } else {
      review_.after(10ms, [this] { review(); });
    }
  }

  net::Loop& loop_;
  net::Endpoint server_;
  Census& census_;
  Mix mix_;
  net::Watch input_;
  net::Timer review_;
  std::int64_t submitted_ = 0;  // By earlier orders.

  std::optional<Submitters> submitters_;
  std::int64_t count_ = 0;
  Instant began_;
  Instant until_;
  Census before_;
};

Result<> run(std::span<char*> arguments) {
  const bool wants_config = arguments.size() == 2 && std::string_view(arguments[0]) == "config";
  if (!wants_config && arguments.size() != 3 && arguments.size() != 4)
    return fail(ErrorCode::kInvalid, kUsage);
  const Result<std::int64_t> nodes = format::parse_integer(arguments[1], 1, limits::kNodes);
  MUSTER_TRY(nodes);
  if (wants_config) {
    say(Mix::config_for(*nodes));
    return {};
  }

  const std::string address = arguments[0];
  const Result<net::Endpoint> server = protocol::parse_endpoint(
      address.starts_with("http://") ? address : "unix:" + address, os::variable("MUSTER_JOIN_TOKEN"));
  MUSTER_TRY(server);
  const Result<Duration> length = format::parse_duration(arguments[2]);
  MUSTER_TRY(length);
  const Result<std::int64_t> rack = arguments.size() == 4 ? format::parse_integer(arguments[3], 1, 1000) : 16;
  MUSTER_TRY(rack);

  os::raise_open_file_limit();
  net::Loop loop;
  Fleet fleet(loop, {.server = *server,
                     .join_token = os::variable("MUSTER_JOIN_TOKEN"),
                     .nodes = static_cast<int>(*nodes),
                     .in_a_rack = static_cast<int>(*rack)});
  std::optional<Crowd> crowd;
  if (const auto kinds = format::parse_integer(os::variable("MUSTER_BENCH_KINDS"), 0, 100))
    crowd.emplace(loop, *server, fleet.census, static_cast<int>(*kinds));
  net::Timer end(loop);
  end.after(*length, [&] { loop.stop(); });
  loop.run();
  fmt::print("{} tasks started, and {} ended\n", fleet.census.started, fleet.census.ended);
  return fleet.census.failure ? Result<>(std::unexpected(*fleet.census.failure)) : Result<>();
}

}  // namespace
}  // namespace muster

int main(int count, char** arguments) {  // NOLINT(bugprone-exception-escape)
  // It shares the server's cores.
  muster::os::prefer_larger_caches(arguments);
  muster::os::prefer_huge_pages();
  const muster::Result<> done = muster::run({arguments + 1, arguments + count});
  if (!done) fmt::print(stderr, "bench_load: {}\n", to_text(done.error()));
  return done ? 0 : 1;
}
