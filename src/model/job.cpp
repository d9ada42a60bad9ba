#include "model/job.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "model/text.h"

namespace muster {

std::string Stall::text(Instant now) const {
  return (kind == Kind::kSilent ? "it has written nothing for " : "its GPUs have been idle for ") +
         rounded(std::max<Duration>(now - since, 0s));
}

JobSpec Job::whole_spec() const {
  JobSpec whole = *spec;
  words.put_back(whole);
  return whole;
}

TaskGroup Job::whole_group(int group) const {
  TaskGroup whole = spec->groups[group];
  words.put_back(whole);
  return whole;
}

JobRef Job::ref() const {
  return element ? JobRef{.id = element->array, .index = element->index} : JobRef{.id = id};
}

Duration Job::time_run() const {
  Duration total{};
  for (const Attempt& attempt : attempts)
    total += attempt.end ? *attempt.end - attempt.start - attempt.suspended_for : 0s;
  return total;
}

const Attempt* Job::live_attempt() const {
  return attempts.empty() || attempts.back().outcome ? nullptr : &attempts.back();
}

std::optional<Instant> Job::limit_at() const {
  const Attempt& attempt = attempts.back();
  if (!spec->time || attempt.suspended) return std::nullopt;
  return attempt.start + attempt.suspended_for + *spec->time;
}

const Task* Job::find_task(const TaskId& task) const {
  if (task.attempt < 1 || task.attempt > std::ssize(attempts)) return nullptr;
  const std::vector<Task>& tasks = attempts[task.attempt - 1].tasks;
  return task.rank >= 0 && task.rank < std::ssize(tasks) ? &tasks[task.rank] : nullptr;
}

JobId element_id(const Job& array, std::int64_t position) {
  return JobId{std::to_underlying(array.id) + 1 + position};
}

Job fresh_element(const Job& array, std::int64_t position) {
  return {.id = element_id(array, position),
          .spec = array.spec,
          .owner = array.owner,
          .submit = array.submit,
          .element = ArrayElement{.array = array.id, .index = array.spec->array->index_at(position)}};
}

Result<std::int64_t> element_position(const Job& array, std::int64_t index) {
  if (!array.array) {
    return fail(ErrorCode::kNotFound, fmt::format("job {} is not an array", to_text(array.id)),
                "name it without an index");
  }
  if (const auto position = array.spec->array->position_of(index)) return *position;
  return fail(ErrorCode::kNotFound, fmt::format("array {} has no index {}", to_text(array.id), index),
              fmt::format("`muster show {}` gives its indices", to_text(array.id)));
}

}  // namespace muster
