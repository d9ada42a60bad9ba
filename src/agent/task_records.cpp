#include "agent/task_records.h"

#include <fcntl.h>
#include <unistd.h>

#include <climits>
#include <cstdio>

#include "format/units.h"
#include "os/files.h"

namespace muster::agent {
namespace {

void carry_over(const Folders& earlier, const Folders& present) {
  for (const std::string& name : os::list_folder(earlier.records())) {
    const std::optional<TaskId> task = task_of_file(name);
    if (task && read_record(earlier, *task)) {
      std::ignore = std::rename(earlier.record_of(*task).c_str(), present.record_of(*task).c_str());
    }
  }
  os::remove_tree(earlier.records());
}

}  // namespace

Result<os::Fd> begin_record(const Folders& folders, const TaskId& task) {
  return os::open_file(folders.record_of(task), O_WRONLY | O_CREAT | O_EXCL, 0600);
}

bool finish_record(const os::Fd& record, const protocol::Ended& ended) {
  return record && os::write_all(record.get(), protocol::frame(ended));
}

void delete_record(const Folders& folders, const TaskId& task) { ::unlink(folders.record_of(task).c_str()); }

std::optional<protocol::Ended> read_record(const Folders& folders, const TaskId& task) {
  protocol::FrameReader frames;
  frames.feed(os::read_file(folders.record_of(task)).value_or(""));
  std::optional<protocol::Message> message = frames.next().value_or(std::nullopt);
  auto* ended = message ? std::get_if<protocol::Ended>(&*message) : nullptr;
  return ended == nullptr ? std::nullopt : std::optional(std::move(*ended));
}

std::map<TaskId, std::optional<protocol::Ended>> recover_records(const Folders& folders) {
  for (const std::string& boot : os::list_folder(folders.all_records())) {
    if (boot != folders.boot_id) carry_over({.state = folders.state, .boot_id = boot}, folders);
  }
  std::map<TaskId, std::optional<protocol::Ended>> records;
  for (const std::string& name : os::list_folder(folders.records())) {
    if (const auto task = task_of_file(name)) records.emplace(*task, read_record(folders, *task));
  }
  return records;
}

std::optional<TaskId> task_of_file(std::string_view name) {
  const std::vector<std::string_view> parts = format::split(name, '.');
  if (parts.size() < 3) return std::nullopt;
  const auto job = format::parse_integer(parts[0], 1, INT64_MAX);
  const auto attempt = format::parse_integer(parts[1], 0, INT_MAX);
  const auto rank = format::parse_integer(parts[2], 0, INT_MAX);
  if (!job || !attempt || !rank) return std::nullopt;
  return TaskId{.job = static_cast<JobId>(*job),
                .attempt = static_cast<int>(*attempt),
                .rank = static_cast<int>(*rank)};
}

}  // namespace muster::agent
