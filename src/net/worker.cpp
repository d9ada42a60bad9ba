#include "net/worker.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

namespace muster::net {

struct Worker::State {
  std::mutex mutex;
  std::condition_variable wake;
  std::deque<std::move_only_function<Callback()>> jobs;
  bool stopping = false;
  std::thread thread;

  // Empty when it is time to stop.
  std::move_only_function<Callback()> take() {
    std::unique_lock lock(mutex);
    wake.wait(lock, [this] { return stopping || !jobs.empty(); });
    if (stopping) return nullptr;
    auto job = std::move(jobs.front());
    jobs.pop_front();
    return job;
  }
};

Worker::Worker(Loop& loop) : state_(std::make_shared<State>()) {
  state_->thread = std::thread([&loop, state = state_.get(), alive = std::weak_ptr(state_)] {
    while (auto job = state->take()) {
      loop.post([alive, then = job()]() mutable {
        if (!alive.expired()) then();
      });
    }
  });
}

Worker::~Worker() {
  {
    const std::lock_guard lock(state_->mutex);
    state_->stopping = true;
  }
  state_->wake.notify_one();
  state_->thread.join();
}

void Worker::enqueue(std::move_only_function<Callback()> job) {
  {
    const std::lock_guard lock(state_->mutex);
    state_->jobs.push_back(std::move(job));
  }
  state_->wake.notify_one();
}

}  // namespace muster::net
