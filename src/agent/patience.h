#pragma once

#include <atomic>
#include <future>
#include <memory>
#include <thread>

#include "model/error.h"
#include "model/text.h"

namespace muster::agent {

// For the few calls into the driver that the agent can't go on without. Each is made on a thread of its own,
// and left behind if it hangs. Until it returns, later ones fail at once.
class Patience {
 public:
  // `call` returns a Result, and must own all that it uses.
  template <class Call>
  [[nodiscard]] auto wait_for(Call call) const -> decltype(call()) {
    constexpr Duration kLongest = 15s;  // Half of what the server waits for a heartbeat.
    const auto hangs =
        fail(ErrorCode::kUnavailable, "the GPU driver has not answered within " + to_text(kLongest));
    if (busy_->exchange(true)) return hangs;
    std::packaged_task<decltype(call())()> task([call = std::move(call), busy = busy_] {
      auto result = call();
      *busy = false;
      return result;
    });
    auto answer = task.get_future();
    std::thread(std::move(task)).detach();
    if (answer.wait_for(kLongest) != std::future_status::ready) return hangs;
    return answer.get();
  }

 private:
  std::shared_ptr<std::atomic<bool>> busy_ = std::make_shared<std::atomic<bool>>(false);
};

}  // namespace muster::agent
