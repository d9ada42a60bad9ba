#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include "net/seats.h"
#include "net/worker.h"
#include "server/call.h"

namespace muster::server {

// Runs what reads much history, one at a time, on a thread that gives way to all others.
class Reports {
 public:
  // Work asks it now and then, and gives up if it says no.
  using IsWanted = std::function<bool()>;
  // Gives the answer. It must own all that it uses.
  using Work = std::move_only_function<Result<std::string>(store::Store& store, const IsWanted& is_wanted)>;

  Reports(net::Loop& loop, std::string store) : store_(std::move(store)), worker_(loop) {}
  Reports(const Reports&) = delete;
  Reports& operator=(const Reports&) = delete;
  ~Reports() { is_open_ = false; }

  // Answers the call, unless too many are waiting. Without a media type, in JSON.
  [[nodiscard]] Result<> run(const Call& call, Work work, const char* media_type = nullptr);

 private:
  std::string store_;
  net::Seats seats_{2, 16};
  std::atomic<bool> is_open_ = true;
  net::Worker worker_;
};

}  // namespace muster::server
