#include "net/loop.h"

#include <poll.h>

#include <algorithm>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <cstdint>
#include <utility>

namespace muster::net {

namespace asio = boost::asio;
using Code = boost::system::error_code;

constexpr Duration kLongestDelay = 24h * 365 * 100;  // The clock counts nanoseconds.

Loop::Loop() : context_(std::make_unique<asio::io_context>(1)) {}
Loop::~Loop() = default;

void Loop::run() {
  const auto keep_running = asio::make_work_guard(*context_);
  context_->run();
  context_->restart();
}

void Loop::stop() { context_->stop(); }

void Loop::post(Callback callback) { asio::post(*context_, std::move(callback)); }

// Most timers are deadlines, which are put off again and again and never reached. So Asio's is left to run,
// and is set anew only if it would be too late, or has turned out too early.
struct Timer::State {
  using Clock = asio::steady_timer::clock_type;

  static void await(const std::shared_ptr<State>& self) {
    self->timer.expires_at(self->due);
    self->is_set = true;
    self->timer.async_wait([weak = std::weak_ptr(self), round = ++self->round](Code code) {
      const auto state = weak.lock();
      if (code || !state || state->round != round) return;
      state->is_set = false;
      if (!state->callback) return;
      state->timer.expiry() < state->due ? await(state) : std::exchange(state->callback, nullptr)();
    });
  }

  asio::steady_timer timer;
  Callback callback;
  Clock::time_point due;
  std::uint64_t round = 0;
  bool is_set = false;
};

Timer::Timer(Loop& loop) : state_(std::make_shared<State>(asio::steady_timer(loop.context()))) {}
Timer::~Timer() = default;

void Timer::after(Duration delay, Callback callback) {
  state_->callback = std::move(callback);
  state_->due = State::Clock::now() + std::clamp<Duration>(delay, 0s, kLongestDelay);
  if (!state_->is_set || state_->due < state_->timer.expiry()) State::await(state_);
}

void Timer::cancel() {
  std::ignore = std::exchange(state_->callback, nullptr);  // It may own this timer.
}

struct Watch::State {
  // Asio may hand a new descriptor an event that was meant for one that has just been closed.
  static void await(const std::shared_ptr<State>& self) {
    self->descriptor.async_wait(
        asio::posix::descriptor_base::wait_read, [weak = std::weak_ptr(self)](Code code) {
          const auto state = weak.lock();
          if (code || !state) return;
          pollfd watched{.fd = state->descriptor.native_handle(), .events = POLLIN};
          ::poll(&watched, 1, 0) > 0 ? std::exchange(state->callback, nullptr)() : await(state);
        });
  }

  asio::posix::stream_descriptor descriptor;
  Callback callback;
};

Watch::Watch(Loop& loop, os::Fd fd)
    : state_(std::make_shared<State>(asio::posix::stream_descriptor(loop.context(), fd.release()))) {}
Watch::~Watch() = default;

void Watch::when_readable(Callback callback) {
  state_->callback = std::move(callback);
  State::await(state_);
}

int Watch::fd() const { return state_->descriptor.native_handle(); }

struct Signals::State {
  State(Loop& loop, std::function<void(int)> handler) : set(loop.context()), on_signal(std::move(handler)) {}

  static void await(const std::shared_ptr<State>& self) {
    self->set.async_wait([weak = std::weak_ptr(self)](Code code, int number) {
      const auto state = weak.lock();
      if (code || !state) return;
      await(state);
      state->on_signal(number);
    });
  }

  asio::signal_set set;
  std::function<void(int)> on_signal;
};

Signals::Signals(Loop& loop, std::initializer_list<int> numbers, std::function<void(int)> on_signal)
    : state_(std::make_shared<State>(loop, std::move(on_signal))) {
  for (const int number : numbers) state_->set.add(number);
  State::await(state_);
}

Signals::~Signals() = default;

}  // namespace muster::net
