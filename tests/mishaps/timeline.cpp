#include "timeline.h"

#include <fmt/core.h>

#include <utility>

#include "net/worker.h"
#include "os/clock.h"
#include "os/hex.h"
#include "os/log.h"
#include "os/random.h"

namespace muster::testing {
namespace {

Timeline* current = nullptr;

}  // namespace

Timeline::Timeline(unsigned seed) : random_(seed) { current = this; }

Timeline::~Timeline() {
  drop_events_of(nullptr);
  current = nullptr;
}

Timeline& Timeline::get() { return *current; }

void Timeline::after(Duration delay, Process* process, net::Callback event) {
  events_.emplace(now_ + std::max<Duration>(delay, 0s), Event{.process = process, .run = std::move(event)});
}

bool Timeline::step_until(Instant end) {
  if (events_.empty() || events_.begin()->first > end) {
    now_ = end;
    return false;
  }
  auto next = events_.extract(events_.begin());
  now_ = next.key();
  Event& event = next.mapped();
  if (event.process != nullptr && event.process->frozen_until > now_) {
    after(event.process->frozen_until - now_, event.process, std::move(event.run));
    return true;
  }
  running_ = event.process;
  event.run();
  running_ = nullptr;
  return true;
}

// What an event owns may post another as it goes.
void Timeline::drop_events_of(const Process* process) {
  for (bool found = true; std::exchange(found, false);) {
    std::vector<net::Callback> dropped;
    for (auto event = events_.begin(); event != events_.end();) {
      if (event->second.process != process) {
        ++event;
        continue;
      }
      found = true;
      dropped.push_back(std::move(event->second.run));
      event = events_.erase(event);
    }
  }
}

void Timeline::as(Process& process, const std::function<void()>& code) {
  Process* before = std::exchange(running_, &process);
  code();
  running_ = before;
}

void Timeline::note(std::string_view line) {
  diary_ += fmt::format("{} {}: {}\n", (now_.time_since_epoch() % 24h).count(),
                        running_ == nullptr ? "world" : running_->host, line);
}

}  // namespace muster::testing

namespace muster::net {

using testing::Timeline;

Loop::Loop() : context_(std::make_unique<testing::Process>()) {}

Loop::~Loop() {
  for (Callback& callback : std::exchange(context_->at_exit, {})) callback();
  Timeline::get().drop_events_of(context_.get());
}

void Loop::post(Callback callback) { Timeline::get().after(0s, context_.get(), std::move(callback)); }

struct Timer::State {
  testing::Process* process = nullptr;
  Callback callback;
  std::uint64_t round = 0;
};

Timer::Timer(Loop& loop) : state_(std::make_shared<State>(&loop.context())) {}
Timer::~Timer() = default;

void Timer::after(Duration delay, Callback callback) {
  state_->callback = std::move(callback);
  Timeline::get().after(delay, state_->process, [weak = std::weak_ptr(state_), round = ++state_->round] {
    if (const auto state = weak.lock(); state && state->round == round)
      std::exchange(state->callback, nullptr)();
  });
}

void Timer::cancel() {
  ++state_->round;
  std::ignore = std::exchange(state_->callback, nullptr);
}

// The work is done after one delay, and its result is heard of after another.
struct Worker::State {
  testing::Process* process = nullptr;
  Instant busy_until;
};

Worker::Worker(Loop& loop, AtEnd) : state_(std::make_shared<State>(&loop.context())) {}
Worker::~Worker() = default;

void Worker::enqueue(std::move_only_function<Callback()> job) {
  Timeline& timeline = Timeline::get();
  const Instant begins = std::max(state_->busy_until, timeline.now()) + timeline.delay(300ms);
  const Duration lasts = timeline.delay(300ms);
  state_->busy_until = begins + lasts + 1ms;
  timeline.after(begins - timeline.now(), state_->process,
                 [weak = std::weak_ptr(state_), job = std::move(job), lasts]() mutable {
                   const auto state = weak.lock();
                   if (!state) return;
                   Timeline::get().after(lasts, state->process, [weak, then = job()]() mutable {
                     if (!weak.expired()) then();
                   });
                 });
}

// Only alerts would need a descriptor watched, and there are none here.
struct Watch::State {};
Watch::Watch(Loop&, os::Fd) {
  invariant(false, "no descriptor is watched");
}  // NOLINT(performance-unnecessary-value-param)
Watch::~Watch() = default;
void Watch::when_readable(Callback) {}  // NOLINT(performance-unnecessary-value-param)
int Watch::fd() const { return state_ ? 0 : -1; }

}  // namespace muster::net

namespace muster::os {

Instant now() { return testing::Timeline::get().local_now(); }
std::string local_time(Instant at) { return std::to_string(at.time_since_epoch().count()); }
Instant from_local_time(Instant wall) { return wall; }

void write_log(bool, fmt::string_view format, fmt::format_args arguments) {
  testing::Timeline::get().note(fmt::vformat(format, arguments));
}
std::string printable(std::string_view text) { return std::string(text); }

std::uint64_t random_below(std::uint64_t bound) { return testing::Timeline::get().below(bound); }

std::string random_hex(std::size_t bytes) {
  std::string raw(bytes, '\0');
  for (char& byte : raw) byte = static_cast<char>(random_below(256));
  return to_hex(raw);
}

}  // namespace muster::os
