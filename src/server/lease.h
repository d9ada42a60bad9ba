#pragma once

#include <functional>
#include <optional>

#include "net/worker.h"
#include "store/store.h"

namespace muster::server {

// Keeps this server the leader. It is renewed from the loop, so a server that is stuck loses it. Safety does
// not rest on it, nor on any clock: the store refuses the writes of a leader that has been replaced.
class Lease {
 public:
  Lease(net::Loop& loop, store::Store store, std::int64_t epoch, std::function<void(const Error&)> on_lost);
  // Gives it up, so that a standby need not wait for it to run out.
  ~Lease();

 private:
  using Clock = std::chrono::steady_clock;

  void tick();
  void lose(const Error& why);

  store::Store store_;  // The renewer's, while that has work.
  std::int64_t epoch_;
  std::function<void(const Error&)> on_lost_;
  bool renewing_ = false;
  bool is_in_doubt_ = false;  // No try has succeeded since the last began.
  bool is_lost_ = false;
  std::optional<Clock::time_point> renewed_;  // Or when that was first tried.
  Error trouble_;
  net::Timer ticker_;
  std::optional<net::Worker> renewer_;
};

}  // namespace muster::server
