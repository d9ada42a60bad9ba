#include "format/job_rows.h"

#include <array>
#include <charconv>

#include "format/units.h"

namespace muster::api {
namespace {

// Append only: a field is known by its position.
constexpr std::array kNumbers{
    &JobRow::id,           &JobRow::array,         &JobRow::index,     &JobRow::step,
    &JobRow::uid,          &JobRow::gid,           &JobRow::priority,  &JobRow::restarts,
    &JobRow::cancelled_by, &JobRow::state,         &JobRow::outcome,   &JobRow::ending,
    &JobRow::reason,       &JobRow::detail,        &JobRow::runs_on,   &JobRow::stopping,
    &JobRow::suspended,    &JobRow::may_run_again, &JobRow::exclusive, &JobRow::submit,
    &JobRow::begin,        &JobRow::start,         &JobRow::end,       &JobRow::limit,
    &JobRow::suspended_ms, &JobRow::cpu_ms,        &JobRow::nodes,     &JobRow::tasks,
    &JobRow::cpus,         &JobRow::memory,        &JobRow::gpus,      &JobRow::peak_memory,
    &JobRow::exit_code,    &JobRow::signal};
constexpr std::array kTexts{&JobRow::indices,   &JobRow::name,     &JobRow::user,    &JobRow::queue,
                            &JobRow::node_set,  &JobRow::project,  &JobRow::comment, &JobRow::notes,
                            &JobRow::node_list, &JobRow::gpu_type, &JobRow::depends, &JobRow::directory,
                            &JobRow::output,    &JobRow::error,    &JobRow::input};
constexpr std::size_t kFirstNumber = 32;
constexpr std::size_t kFirstText = 160;

}  // namespace

std::string_view JobRow::note(std::string_view key) const {
  for (std::string_view rest = notes; !rest.empty();) {
    const std::string_view each = rest.substr(0, rest.find(kNoteEnd));
    if (each.starts_with(key) && each.substr(key.size()).starts_with('=')) return each.substr(key.size() + 1);
    rest.remove_prefix(std::min(each.size() + 1, rest.size()));
  }
  return {};
}

JobRef JobRow::ref() const {
  if (index == kNone) return {.id = static_cast<JobId>(id)};
  return {.id = static_cast<JobId>(array), .index = index};
}

RowWriter::RowWriter() : last_texts_(kTexts.size()) {}

void RowWriter::add(const JobRow& row) {
  const auto write = [&](std::size_t field, std::string_view value) {
    bytes_ += static_cast<char>(field);
    bytes_ += value;
    bytes_ += '\0';
  };
  for (std::size_t at = 0; at < kNumbers.size(); ++at) {
    const std::int64_t number = row.*kNumbers[at];
    if (std::exchange(last_.*kNumbers[at], number) == number) continue;
    std::array<char, 20> digits;
    write(kFirstNumber + at, {digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr});
  }
  for (std::size_t at = 0; at < kTexts.size(); ++at) {
    const std::string_view text = row.*kTexts[at];
    if (text == last_texts_[at]) continue;
    last_texts_[at] = text;
    write(kFirstText + at, text.substr(0, text.find('\0')));
  }
  bytes_ += '\n';
}

Result<> read_rows(std::string_view bytes, const std::function<void(const JobRow&)>& on_row) {
  JobRow row;
  while (!bytes.empty()) {
    const std::size_t field = static_cast<unsigned char>(bytes.front());
    bytes.remove_prefix(1);
    if (field == '\n') {
      on_row(row);
      continue;
    }
    const std::string_view value = bytes.substr(0, bytes.find('\0'));
    if (value.size() == bytes.size())
      return fail(ErrorCode::kInvalid, "the server's list of jobs is cut short");
    bytes.remove_prefix(value.size() + 1);
    if (field - kFirstNumber < kNumbers.size())
      std::from_chars(value.begin(), value.end(), row.*kNumbers[field - kFirstNumber]);
    if (field - kFirstText < kTexts.size()) row.*kTexts[field - kFirstText] = value;
  }
  return {};
}

}  // namespace muster::api

namespace muster::format {

const Record& record_of(Tag<api::RowQuery>) {
  using T = api::RowQuery;
  static const Record kRecord{
      "RowQuery",
      {field<&T::jobs>("jobs", "Only these, also if they have ended; unknown ones are left out"),
       field<&T::users>("users", "Only these users' jobs"),
       field<&T::names>("names", "Only jobs of these names"),
       field<&T::states>("states", "Only jobs in these states"),
       field<&T::ended_since>("ended_since", "Include the jobs that have ended since then"),
       field<&T::attempts>("attempts", "A row for each attempt, and not only the latest"),
       field<&T::steps>("steps", "After each row, one for each of its steps")}};
  return kRecord;
}

}  // namespace muster::format
