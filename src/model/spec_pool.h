#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>

#include "model/job.h"

namespace muster {

// Lets jobs share a spec where they differ only in their own words. A spec is most of a waiting job's size.
// It only remembers, and bears on no decision.
class SpecPool {
 public:
  // Gives the job that spec. O(its size).
  void give(Job& job, JobSpec spec);

 private:
  std::unordered_map<std::uint64_t, std::weak_ptr<const JobSpec>> latest_;  // By a hash of its main fields.
  struct Last {
    SharedEnvironment env;
    SharedList<std::string> groups;
  };

  std::unordered_map<Uid, Last> of_user_;
  std::size_t tidy_at_ = 0;
};

}  // namespace muster
