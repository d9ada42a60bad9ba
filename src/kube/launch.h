#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/time.h"

namespace muster::kube {

// What has been asked of Kubernetes for one attempt. None of it is stored: after a restart, the pods tell.
struct Launch {
  struct Member {
    std::string uid;
    bool is_asking = false;  // A request is under way.
    Instant in_doubt_until;  // A binding may have happened, of which the watch has yet to tell.
    bool was_bound = false;
    std::optional<Duration> evicted_with;  // That grace.
    std::optional<Instant> vacant_since;
    int failures = 0;
    Instant not_before;
  };

  int attempt = 0;
  std::vector<Member> members;  // By rank.
  std::string failure;          // Why it can't start whole.
  bool is_whole = false;        // All its pods have been bound, at some time.
  bool has_evicted = false;
  bool has_told_of_its_shield = false;
};

}  // namespace muster::kube
