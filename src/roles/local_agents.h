#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "control/cluster.h"
#include "net/loop.h"
#include "os/fd.h"

namespace muster::roles {

// The agents of `muster up`: one for this machine, or one for each node that the configuration lists.
// Each is a process of its own, as on a real cluster. They end with us, however we end; their jobs don't.
class LocalAgents {
 public:
  // `on_exit` is called when one has ended unasked. The next call of `match` starts it again.
  LocalAgents(net::Loop& loop, std::string state, std::function<void(const std::string& name)> on_exit);
  // Waits until they have ended.
  ~LocalAgents();

  // Starts those that are missing, and stops those that are no longer listed once they are idle.
  [[nodiscard]] Result<> match(const control::Cluster& cluster);
  [[nodiscard]] bool all_joined(const control::Cluster& cluster) const;

 private:
  struct Process {
    pid_t pid = 0;
    os::Fd lifeline;  // It stops when this is closed.
    std::optional<net::Watch> ended;
  };

  [[nodiscard]] Result<> start(const std::string& name, bool shares_machine);

  net::Loop& loop_;
  std::string state_;
  std::function<void(const std::string&)> on_exit_;
  std::map<std::string, Process> agents_;
};

}  // namespace muster::roles
