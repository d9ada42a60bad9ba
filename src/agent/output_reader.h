#pragma once

#include <cstdint>
#include <functional>
#include <map>

#include "agent/folders.h"
#include "agent/tasks.h"
#include "net/worker.h"
#include "protocol/messages.h"

namespace muster::agent {

// Answers the server's reads of output, and deletes what is too old. Files are touched only on threads of
// its own. Those that jobs name have a separate one, since their file system may hang.
class OutputReader {
 public:
  using Send = std::function<void(protocol::OutputChunk)>;

  OutputReader(net::Loop& loop, Folders folders, const Tasks& tasks, Send send);

  void read(const protocol::ReadOutput& request);
  void cancel(std::int64_t request);
  void cancel_all();
  void task_ended(const TaskId& task);
  // From now on, output is deleted that long after its task has ended.
  void keep_for(Duration keep);

 private:
  struct Read {
    protocol::ReadOutput request;
    std::uint64_t serial = 0;  // A server that has restarted uses its numbers again.
    int watch = -1;
    bool under_way = false;
    bool woken = false;
  };
  struct Piece;

  void wake(const std::function<bool(const Read&)>& is_concerned);
  void look(Read& read);
  void found(Read& read, bool task_ran, Piece piece);
  void unwatch(int watch);
  void await_changes();

  Folders folders_;
  const Tasks& tasks_;
  Send send_;
  std::map<std::int64_t, Read> reads_;
  std::uint64_t last_serial_ = 0;
  std::optional<net::Watch> changes_;
  net::Timer fallback_;
  net::Timer sweeping_;
  bool fallback_set_ = false;
  net::Worker files_;
  net::Worker named_files_;
};

}  // namespace muster::agent
