#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "model/job.h"

namespace muster::control {

// Services and schedules go by names, which are one user's at a time. `what` says which these are.
template <class Record>
Result<> check_may_have_name(const std::map<std::string, Record>& all, const std::string& name,
                             const User& user, std::string_view what, std::size_t most_of_a_user) {
  const auto is_theirs = [&](const auto& entry) { return entry.second.owner.user.uid == user.uid; };
  if (const auto found = all.find(name); found != all.end()) {
    if (is_theirs(*found)) return {};
    return fail(ErrorCode::kConflict, fmt::format("another user has a {} named '{}'", what, name),
                "choose another name");
  }
  if (std::cmp_less(std::ranges::count_if(all, is_theirs), most_of_a_user)) return {};
  return fail(ErrorCode::kTooLarge, fmt::format("a user may have up to {} {}s", most_of_a_user, what));
}

}  // namespace muster::control
