#include "agent/partitions.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "agent/task_records.h"
#include "format/units.h"
#include "os/files.h"

// A note is named after a task and holds "CARD START BOOT", or is named after a card and is empty. No
// instance outlives a boot, but MIG mode may.
namespace muster::agent {

Partitions::Partitions(const Folders& folders, Nvml nvml)
    : folder_(folders.partitions()), boot_id_(folders.boot_id), nvml_(std::move(nvml)) {
  for (const std::string& name : os::list_folder(folder_)) {
    const std::string text = os::read_file(note_of(name)).value_or("");
    const std::vector<std::string_view> words = format::split(text, ' ');
    const std::optional<TaskId> task = task_of_file(name);
    if (task && words.size() == 3 && words[2] == boot_id_ && to_text(*task) == name) {
      made_[*task] = {.card = std::string(words[0]),
                      .start = static_cast<int>(format::parse_integer(words[1], 0, kMigSlices).value_or(0))};
    } else if (name.starts_with("GPU-")) {
      switched_.insert(name);
    } else {
      ::unlink(note_of(name).c_str());
    }
  }
}

void Partitions::hide_from(std::vector<GpuCard>& cards) {
  for (GpuCard& card : cards) {
    for (const auto& [task, made] : made_) {
      if (made.card == card.uuid)
        std::erase_if(card.instances,
                      [start = made.start](const MigInstance& instance) { return instance.start == start; });
    }
    if (!card.instances.empty() && switched_.erase(card.uuid) > 0) ::unlink(note_of(card.uuid).c_str());
    if (switched_.contains(card.uuid)) card.mig_mode = false;
  }
}

Result<std::string> Partitions::make(const TaskId& task, const std::string& card,
                                     const MigInstance& instance) {
  MUSTER_TRY(os::make_folders(folder_, 0700));
  const Result<bool> is_partitioned =
      patience_.wait_for([nvml = nvml_, card] { return Result<bool>(nvml.is_in_mig_mode(card)); });
  MUSTER_TRY(is_partitioned);
  if (!*is_partitioned) {
    MUSTER_TRY(os::replace_private_file(note_of(card), ""));
    switched_.insert(card);
    MUSTER_TRY(patience_.wait_for([nvml = nvml_, card] { return nvml.set_mig_mode(card, true); }));
  }
  MUSTER_TRY(os::replace_private_file(note_of(to_text(task)),
                                      fmt::format("{} {} {}", card, instance.start, boot_id_)));
  made_[task] = {.card = card, .start = instance.start};
  Result<std::string> uuid =
      patience_.wait_for([nvml = nvml_, card, instance] { return nvml.make_instance(card, instance); });
  // What is in its place may be an administrator's.
  if (!uuid && uuid.error().code == ErrorCode::kConflict && made_.erase(task) > 0)
    ::unlink(note_of(to_text(task)).c_str());
  return uuid;
}

Result<> Partitions::clear_up(const std::function<bool(const TaskId&)>& is_running) {
  Result<> result;
  const auto forget = [&](const Result<>& undone, const std::string& note) {
    if (undone) ::unlink(note_of(note).c_str());
    if (!undone) result = undone;
    return undone.has_value();
  };
  std::erase_if(made_, [&](const auto& entry) {
    const auto& [task, made] = entry;
    const auto remove = [nvml = nvml_, where = made] {
      return nvml.remove_instance(where.card, where.start);
    };
    return !is_running(task) && forget(patience_.wait_for(remove), to_text(task));
  });
  std::erase_if(switched_, [&](const std::string& card) {
    const bool in_use =
        std::ranges::any_of(made_, [&](const auto& entry) { return entry.second.card == card; });
    const auto make_whole = [nvml = nvml_, card] { return nvml.set_mig_mode(card, false); };
    return !in_use && forget(patience_.wait_for(make_whole), card);
  });
  return result;
}

}  // namespace muster::agent
