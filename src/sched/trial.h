#pragma once

#include <algorithm>
#include <vector>

#include "sched/jobs.h"

namespace muster::sched {

// Adding a victim never makes it smaller.
struct Harm {
  bool kills = false;  // Rather than only taking nodes that an elastic job can spare.
  int interactive = 0;
  int highest_priority = INT_MIN;
  double unsaved = 0;
  int victims = 0;

  friend auto operator<=>(const Harm&, const Harm&) = default;
  friend Harm operator+(const Harm& a, const Harm& b) {
    return {.kills = a.kills || b.kills,
            .interactive = a.interactive + b.interactive,
            .highest_priority = std::max(a.highest_priority, b.highest_priority),
            .unsaved = a.unsaved + b.unsaved,
            .victims = a.victims + b.victims};
  }
};

struct Target {
  Running* job = nullptr;
  Harm harm;
  Claim claim{};
};

// The victims taken so far. It puts them all back when it ends, so an early return is always safe.
class Trial {
 public:
  Trial() = default;
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial() { keep_first(0); }

  void take(const Target& target) {
    mark(*target.job, true);
    taken_.push_back(target);
  }
  void put_back(const Running& job) {
    const auto target = std::ranges::find(taken_, &job, &Target::job);
    mark(*target->job, false);
    taken_.erase(target);
  }
  void keep_first(std::size_t count) {
    for (; taken_.size() > count; taken_.pop_back()) mark(*taken_.back().job, false);
  }
  [[nodiscard]] const std::vector<Target>& taken() const { return taken_; }

 private:
  static void mark(Running& job, bool taken) {
    job.taken = taken;
    for (Account* account : job.path->all) account->leaving.add(job.charge, taken ? +1 : -1);
  }

  std::vector<Target> taken_;
};

}  // namespace muster::sched
