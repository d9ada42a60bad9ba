#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <deque>
#include <string>
#include <vector>

#include "model/job_spec.h"
#include "model/learned.h"

namespace muster::sched {

// Guesses how long a job will run from its owner's last finished jobs. Recent ones count most, and so do
// those of the same name, size and limit. It orders jobs and picks victims; no reservation ever rests on it.
class Predictor {
 public:
  explicit Predictor(const std::vector<RunHistory>& histories);

  void learn(const std::string& user, const JobSpec& spec, Duration ran);
  // Of a job that has done `done` of its work and not finished. Never beyond its limit.
  [[nodiscard]] Duration remaining(const std::string& user, const JobSpec& spec, Duration done) const;
  [[nodiscard]] bool knows(const std::string& user) const { return by_user_.contains(user); }

  [[nodiscard]] std::vector<RunHistory> histories() const;
  // Those that have changed since the last call.
  [[nodiscard]] std::vector<RunHistory> take_changed();

 private:
  struct Past {
    std::deque<PastRun> runs;
    bool has_changed = false;
  };

  boost::unordered_flat_map<std::string, Past> by_user_;
  std::vector<std::string> changed_;
};

}  // namespace muster::sched
