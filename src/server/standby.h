#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "net/stream.h"
#include "net/worker.h"
#include "os/fd.h"
#include "server/server.h"
#include "store/store.h"

namespace muster::server {

// Who this server is, to a store that it shares. The id is made at the first call.
[[nodiscard]] Result<store::Candidate> candidate_for(const Options& options, const Config& config);

// Waits until the leader's lease has run out. It holds nothing of the cluster and does not listen on TCP, so
// whoever dials all servers finds the leader. On its socket it says where that is.
class Standby {
 public:
  // Requires: the configuration names a database.
  [[nodiscard]] static Result<std::unique_ptr<Standby>> start(net::Loop& loop, const Options& options,
                                                              std::function<void()> on_vacancy);

  Standby(net::Loop& loop, std::string database, store::Candidate candidate,
          std::function<void()> on_vacancy);
  ~Standby();

 private:
  void poll();
  void take(const Result<store::Leader>& leader);

  std::string database_;
  store::Candidate candidate_;
  std::function<void()> on_vacancy_;
  os::Fd lock_;
  std::string socket_;
  std::optional<net::Listener> listener_;
  Error refusal_{.code = ErrorCode::kUnavailable, .message = "this server is starting"};
  std::string logged_;
  std::optional<store::Store> store_;  // The poller's.
  net::Timer pause_;
  net::Worker poller_;
};

}  // namespace muster::server
