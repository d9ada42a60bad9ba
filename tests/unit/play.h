#pragma once

#include <string>
#include <vector>

#include "sim/simulator.h"

namespace muster::testing {

// A scenario, run to its end by the simulator. Jobs are asked about by name, and times count from its start.
class Play {
 public:
  static constexpr Duration kNever = Duration::max();

  explicit Play(const std::string& scenario_yaml);

  [[nodiscard]] const api::Job& job(const std::string& name) const;
  // Of its first attempt.
  [[nodiscard]] Duration start(const std::string& name) const;
  [[nodiscard]] Duration end(const std::string& name) const;
  [[nodiscard]] std::string node(const std::string& name) const {
    return job(name).attempts.at(0).tasks[0].node;
  }
  [[nodiscard]] const Reason& reason(const std::string& name) const { return job(name).reason.value(); }

  [[nodiscard]] const PoolStatus& pool(const std::string& name) const;
  [[nodiscard]] const sim::Schedule& schedule() const { return schedule_; }

  // By first start, and then as listed.
  [[nodiscard]] std::vector<std::string> order() const;
  // One entry for each eviction, as listed.
  [[nodiscard]] std::vector<std::string> evicted() const;
  // Those of the queue that run at the end.
  [[nodiscard]] std::int64_t gpus_of(const std::string& queue) const;

 private:
  sim::Schedule schedule_;
};

// `count` lines of a list of jobs, named `stem`1 and so on.
[[nodiscard]] std::string many(int count, const std::string& stem, const std::string& fields);

}  // namespace muster::testing
