#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "net/http_client.h"
#include "protocol/channel.h"

namespace muster {

struct Census {
  int joined = 0;
  std::int64_t started = 0;
  std::int64_t ended = 0;
  std::int64_t completed = 0;  // Jobs whose first task ran its course, once the server has stored that.
  std::int64_t evicted = 0;
  std::int64_t cut_off = 0;  // Connections that were lost.
  std::optional<Error> failure;
};

struct Site {
  net::Endpoint server;
  std::string join_token;
  int nodes = 0;
  int in_a_rack = 0;
};

// A node of 8 GPUs whose tasks are timers. `sleep 1.5` takes that many seconds, and anything else no time.
// A task's variables say what else it pretends: BUSY is its GPUs' utilization (90), EXIT its exit code, and
// with DEGRADE its first GPU shows memory errors. It writes a line a second, and dials again when it is cut
// off.
class PretendNode {
 public:
  PretendNode(net::Loop& loop, const Site& site, int number, Census& census, std::function<void()> on_joined);

 private:
  struct Task {
    Task(net::Loop& loop, const protocol::Launch& launch);

    net::Timer timer;
    GpuSet cards;
    Instant start;
    int busy;
    bool is_in_a_gang;
  };

  void dial();
  void dial_again();
  void greet(net::StreamPtr stream, const std::string& early);
  void receive(const protocol::Message& message);
  void start(const protocol::Launch& launch);
  void end(TaskId id, TaskEnd how);
  void forget(const TaskId& id);
  void send(const protocol::Message& message);
  void answer(const protocol::ReadOutput& read);
  void beat();
  void give_up(const Error& why);

  net::Loop& loop_;
  const Site& site_;
  int number_;  // From 0.
  std::string name_;
  Census& census_;
  std::function<void()> on_joined_;
  std::optional<net::HttpCall> call_;
  std::optional<protocol::Channel> channel_;
  std::map<TaskId, Task> tasks_;
  std::map<TaskId, protocol::Ended> ended_;  // Until the server has stored them.
  std::map<std::int64_t, net::Timer> reads_;
  net::Timer pulse_;
};

}  // namespace muster
