#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/shared.h"

namespace muster {

// Rises with the order of submission, and is never used twice.
enum class JobId : std::uint64_t {};

// NOLINTBEGIN(performance-enum-size): any number is a value.
enum class Uid : std::uint32_t { kRoot = 0 };
enum class Gid : std::uint32_t { kRoot = 0 };
// NOLINTEND(performance-enum-size)

// A job as people name it: `12`, or `12_3` for index 3 of array 12.
struct JobRef {
  JobId id{};
  std::optional<std::int64_t> index;

  friend auto operator<=>(const JobRef&, const JobRef&) = default;
};

// One member of one attempt. A retry has other ids, so a late message can never touch it.
struct TaskId {
  JobId job{};
  int attempt = 0;  // From 1.
  int rank = 0;

  // Attempt 0 holds nothing. It fetches the inputs of a job, or of a whole array, to one node.
  [[nodiscard]] bool is_fetch() const { return attempt == 0; }

  friend auto operator<=>(const TaskId&, const TaskId&) = default;
};

struct User {
  Uid uid{};
  Gid gid{};
  std::string name;
  SharedList<std::string> groups;  // Those of the user's groups that the configuration names.
};

// Orders names as people do: n2 before n10.
struct NameOrder {
  using is_transparent = void;
  bool operator()(std::string_view a, std::string_view b) const;
};

[[nodiscard]] std::string to_text(JobId id);
[[nodiscard]] std::string to_text(const JobRef& ref);
[[nodiscard]] std::string to_text(const TaskId& task);  // JOB.ATTEMPT.RANK

}  // namespace muster
