#pragma once

#include <functional>
#include <utility>

#include "format/records.h"

// Jobs, attempts and steps as flat rows, for listings that are too long for JSON: at 100,000 jobs, that takes
// seconds to write and read.
//
// A row is those of its fields that differ from the row before, and a line feed. A field is a byte that says
// which it is, its value as text, and a NUL. Fields are only ever added, and a reader skips those it lacks.
namespace muster::api {

struct JobRow {
  static constexpr std::int64_t kNone = -1;

  std::int64_t id = 0;
  std::int64_t array = kNone;
  std::int64_t index = kNone;
  std::int64_t step = kNone;
  std::int64_t uid = 0;
  std::int64_t gid = 0;
  std::int64_t priority = 0;
  std::int64_t restarts = 0;
  std::int64_t cancelled_by = kNone;

  // The values of the model's enums.
  std::int64_t state = 0;
  std::int64_t outcome = kNone;
  std::int64_t ending = kNone;
  std::int64_t reason = kNone;
  std::int64_t detail = 0;
  std::int64_t runs_on = 0;
  // 0 or 1.
  std::int64_t stopping = 0;
  std::int64_t suspended = 0;
  std::int64_t may_run_again = 0;
  std::int64_t exclusive = 0;

  // Milliseconds. For a job that waits, `start` is when room is reserved for it.
  std::int64_t submit = 0;
  std::int64_t begin = kNone;
  std::int64_t start = kNone;
  std::int64_t end = kNone;
  std::int64_t limit = kNone;
  std::int64_t suspended_ms = 0;
  std::int64_t cpu_ms = 0;

  // What it has, or while it waits what it asks for: thousandths and bytes, over all nodes.
  std::int64_t nodes = 0;
  std::int64_t tasks = 0;  // Of a step.
  std::int64_t cpus = 0;
  std::int64_t memory = 0;
  std::int64_t gpus = 0;
  std::int64_t peak_memory = 0;
  std::int64_t exit_code = 0;
  std::int64_t signal = 0;

  std::string_view indices;  // If the row stands for the elements of an array that have never started.
  std::string_view name;
  std::string_view user;
  std::string_view queue;
  std::string_view node_set;
  std::string_view project;
  std::string_view comment;
  std::string_view notes;  // NAME=TEXT, each followed by kNoteEnd.
  std::string_view node_list;
  std::string_view gpu_type;
  std::string_view depends;  // As a job's field, joined by commas, or by ? if one is enough.
  // Only for its owner or an administrator.
  std::string_view directory;
  std::string_view output;
  std::string_view error;
  std::string_view input;

  static constexpr char kNoteEnd = '\x1f';
  [[nodiscard]] std::string_view note(std::string_view key) const;
  [[nodiscard]] bool is(JobState wanted) const { return state == std::to_underlying(wanted); }
  [[nodiscard]] JobRef ref() const;
};

struct RowQuery {
  std::vector<JobRef> jobs;
  std::vector<std::string> users;
  std::vector<std::string> names;
  std::vector<JobState> states;
  std::optional<Instant> ended_since;
  bool attempts = false;
  bool steps = false;
};

class RowWriter {
 public:
  RowWriter();
  void add(const JobRow& row);
  [[nodiscard]] std::string take() { return std::move(bytes_); }

 private:
  JobRow last_;
  std::vector<std::string> last_texts_;
  std::string bytes_;
};

// The rows' texts are views of `bytes`.
[[nodiscard]] Result<> read_rows(std::string_view bytes, const std::function<void(const JobRow&)>& on_row);

}  // namespace muster::api

namespace muster::format {

[[nodiscard]] const Record& record_of(Tag<api::RowQuery>);

}  // namespace muster::format
