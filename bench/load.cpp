// Many nodes in one process. They speak the real protocol to the server on this machine, and their tasks are
// only timers.
#include <fmt/core.h>

#include <list>
#include <span>

#include "format/units.h"
#include "model/limits.h"
#include "os/fd.h"
#include "os/process.h"
#include "pretend_node.h"
#include "protocol/endpoint.h"

namespace muster {
namespace {

Result<> run(std::span<char*> arguments) {
  constexpr int kAtOnce = 64;
  if (arguments.size() != 3 && arguments.size() != 4)
    return fail(ErrorCode::kInvalid, "usage: bench_load SOCKET NODES DURATION [NODES_IN_A_RACK]");
  const Result<net::Endpoint> server = protocol::parse_endpoint(std::string("unix:") + arguments[0], "");
  MUSTER_TRY(server);
  const Result<std::int64_t> wanted = format::parse_integer(arguments[1], 1, limits::kNodes);
  MUSTER_TRY(wanted);
  const Result<Duration> length = format::parse_duration(arguments[2]);
  MUSTER_TRY(length);

  const Result<std::int64_t> rack = arguments.size() == 4 ? format::parse_integer(arguments[3], 1, 1000) : 16;
  MUSTER_TRY(rack);

  os::raise_open_file_limit();
  net::Loop loop;
  Census census;
  std::list<PretendNode> nodes;
  const std::function<void()> add_node = [&] {
    if (std::ssize(nodes) == *wanted) return;
    nodes.emplace_back(loop, *server,
                       Place{.number = static_cast<int>(nodes.size()),
                             .nodes = static_cast<int>(*wanted),
                             .in_a_rack = static_cast<int>(*rack)},
                       census, [&] {
                         if (++census.joined == *wanted)
                           std::ignore = os::write_all(1, fmt::format("{} nodes have joined\n", *wanted));
                         add_node();
                       });
  };
  for (int first = 0; first < kAtOnce; ++first) add_node();
  net::Timer end(loop);
  end.after(*length, [&] { loop.stop(); });
  loop.run();
  fmt::print("{} tasks started, and {} ended\n", census.started, census.ended);
  return census.failure ? Result<>(std::unexpected(*census.failure)) : Result<>();
}

}  // namespace
}  // namespace muster

int main(int count, char** arguments) {  // NOLINT(bugprone-exception-escape)
  const muster::Result<> done = muster::run({arguments + 1, arguments + count});
  if (!done) fmt::print(stderr, "bench_load: {}\n", to_text(done.error()));
  return done ? 0 : 1;
}
