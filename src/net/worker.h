#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "net/loop.h"

namespace muster::net {

// A thread for what would hold up the loop: commits, large listings, files, drivers. Works in order.
class Worker {
 public:
  // What becomes of the work in hand when the worker is destroyed. Work that may never return must be
  // abandoned, and so must own all that it uses.
  enum class AtEnd : std::uint8_t { kWait, kAbandon };

  explicit Worker(Loop& loop, AtEnd at_end = AtEnd::kWait);
  // Drops the work that has not begun. No `then` runs afterwards.
  ~Worker();

  // Runs `work` on the worker's thread, then `then` with its result on the loop's.
  template <class Work, class Then>
  void run(Work work, Then then) {
    enqueue([work = std::move(work), then = std::move(then)]() mutable -> Callback {
      // Whatever `then` owns is handed back, so that it is destroyed on the loop's thread.
      return [result = work(), then = std::move(then)]() mutable { then(std::move(result)); };
    });
  }

 private:
  struct State;
  void enqueue(std::move_only_function<Callback()> job);

  std::shared_ptr<State> state_;
};

}  // namespace muster::net
