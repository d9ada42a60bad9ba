#pragma once

#include <functional>
#include <initializer_list>
#include <memory>

#include "model/time.h"
#include "os/fd.h"

namespace boost::asio {
class io_context;  // NOLINT(readability-identifier-naming)
}

namespace muster::net {

using Callback = std::move_only_function<void()>;

// One thread's event loop. All of `net` belongs to that thread, except `post` and `stop`.
// Destroying a Timer, Watch or Signals cancels its callback, even one that is already due.
class Loop {
 public:
  Loop();
  ~Loop();

  // Until `stop`. It may be run again afterwards.
  void run();
  void stop();
  void post(Callback callback);

  [[nodiscard]] boost::asio::io_context& context() { return *context_; }

 private:
  std::unique_ptr<boost::asio::io_context> context_;
};

class Timer {
 public:
  explicit Timer(Loop& loop);
  ~Timer();

  // Replaces the callback that was set before.
  void after(Duration delay, Callback callback);
  void cancel();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

class Watch {
 public:
  Watch(Loop& loop, os::Fd fd);
  ~Watch();

  // Calls back once.
  void when_readable(Callback callback);
  [[nodiscard]] int fd() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

class Signals {
 public:
  Signals(Loop& loop, std::initializer_list<int> numbers, std::function<void(int)> on_signal);
  ~Signals();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace muster::net
