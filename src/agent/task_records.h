#pragma once

#include <map>
#include <optional>
#include <string_view>

#include "agent/folders.h"
#include "os/fd.h"
#include "protocol/messages.h"

// A task's record is made, empty, before the task starts, gets the task's end, and is deleted when the server
// has stored that. So a task runs once, whoever dies and whenever. Records need no sync: what a loss of power
// takes, it takes together with the task.
namespace muster::agent {

[[nodiscard]] Result<os::Fd> begin_record(const Folders& folders, const TaskId& task);
[[nodiscard]] bool finish_record(const os::Fd& record, const protocol::Ended& ended);
void delete_record(const Folders& folders, const TaskId& task);

// Nothing if the task has no end on record.
[[nodiscard]] std::optional<protocol::Ended> read_record(const Folders& folders, const TaskId& task);
// The tasks of this boot, and those of earlier ones that had ended.
[[nodiscard]] std::map<TaskId, std::optional<protocol::Ended>> recover_records(const Folders& folders);

// From a file name that begins with JOB.ATTEMPT.RANK.
[[nodiscard]] std::optional<TaskId> task_of_file(std::string_view name);

}  // namespace muster::agent
