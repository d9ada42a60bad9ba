#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "net/loop.h"

// This program is linked with timeline.cpp in the place of the event loop, the worker threads, the clock, the
// log and the source of randomness. All that is above those is the product's own code, on one thread in
// virtual time.

// A process: what a net::Loop is here.
class boost::asio::io_context {  // NOLINT(readability-identifier-naming)
 public:
  std::string host;
  muster::Duration clock_error{};
  muster::Instant frozen_until;
  std::vector<muster::net::Callback> at_exit;
};

namespace muster::testing {

using Process = boost::asio::io_context;

class Timeline {
 public:
  // There is one at a time.
  explicit Timeline(unsigned seed);
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;
  ~Timeline();
  static Timeline& get();

  // It is dropped if its process ends first. The world's own have none.
  void after(Duration delay, Process* process, net::Callback event);
  // Runs the next event, unless that is later.
  bool step_until(Instant end);
  void drop_events_of(const Process* process);
  // Runs code of that process from outside its events.
  void as(Process& process, const std::function<void()>& code);

  [[nodiscard]] Instant now() const { return now_; }
  [[nodiscard]] Instant local_now() const {
    return now_ + (running_ == nullptr ? 0s : running_->clock_error);
  }
  [[nodiscard]] std::uint64_t below(std::uint64_t bound) { return random_() % bound; }
  [[nodiscard]] bool one_in(std::uint64_t chances) { return below(chances) == 0; }
  // Mostly far below the longest.
  [[nodiscard]] Duration delay(Duration longest) {
    return Duration(below(one_in(10) ? longest.count() : (longest.count() / 50) + 1));
  }

  void note(std::string_view line);
  [[nodiscard]] const std::string& diary() const { return diary_; }

 private:
  struct Event {
    Process* process = nullptr;
    net::Callback run;
  };

  Instant now_{24h * 20'000};
  std::mt19937_64 random_;
  std::multimap<Instant, Event> events_;  // Those of one instant stay in order.
  Process* running_ = nullptr;
  std::string diary_;
};

}  // namespace muster::testing
