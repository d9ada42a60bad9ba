#include "net/worker.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

namespace muster::net {

struct Worker::State {
  std::mutex mutex;
  std::condition_variable wake;
  std::deque<std::move_only_function<Callback()>> jobs;
  bool stopping = false;
  bool busy = false;
  AtEnd at_end = AtEnd::kWait;
  std::thread thread;

  // Empty when it is time to stop.
  std::move_only_function<Callback()> take() {
    std::unique_lock lock(mutex);
    wake.wait(lock, [this] { return stopping || !jobs.empty(); });
    if (stopping) return nullptr;
    auto job = std::move(jobs.front());
    jobs.pop_front();
    busy = true;
    return job;
  }
};

Worker::Worker(Loop& loop, AtEnd at_end) : state_(std::make_shared<State>()) {
  state_->at_end = at_end;
  state_->thread = std::thread([&loop, state = state_] {
    while (auto job = state->take()) {
      Callback then = job();
      const std::lock_guard lock(state->mutex);
      state->busy = false;
      if (state->stopping && state->at_end == AtEnd::kAbandon) return;  // The loop may be gone.
      loop.post([state, then = std::move(then)]() mutable {
        if (!state->stopping) then();  // Only the loop's thread sets it.
      });
    }
  });
}

Worker::~Worker() {
  std::unique_lock lock(state_->mutex);
  state_->stopping = true;
  const bool abandons = state_->busy && state_->at_end == AtEnd::kAbandon;
  const auto dropped = std::exchange(state_->jobs, {});
  lock.unlock();
  state_->wake.notify_one();
  abandons ? state_->thread.detach() : state_->thread.join();
}

void Worker::enqueue(std::move_only_function<Callback()> job) {
  {
    const std::lock_guard lock(state_->mutex);
    state_->jobs.push_back(std::move(job));
  }
  state_->wake.notify_one();
}

}  // namespace muster::net
