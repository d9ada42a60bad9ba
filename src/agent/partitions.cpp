#include "agent/partitions.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "agent/task_records.h"
#include "format/units.h"
#include "os/files.h"

// A note is named after a task and holds "CARD START", or is named after a card and is empty.
namespace muster::agent {

Partitions::Partitions(std::string folder, Nvml nvml) : folder_(std::move(folder)), nvml_(std::move(nvml)) {
  for (const std::string& name : os::list_folder(folder_)) {
    const std::string text = os::read_file(note_of(name)).value_or("");
    const std::vector<std::string_view> words = format::split(text, ' ');
    const std::optional<TaskId> task = task_of_file(name);
    if (task && words.size() == 2 && to_text(*task) == name) {
      made_[*task] = {.card = std::string(words[0]),
                      .start = static_cast<int>(format::parse_integer(words[1], 0, kMigSlices).value_or(0))};
    } else if (name.starts_with("GPU-")) {
      switched_.insert(name);
    }
  }
}

void Partitions::hide_from(std::vector<GpuCard>& cards) const {
  for (GpuCard& card : cards) {
    for (const auto& [task, made] : made_) {
      if (made.card == card.uuid)
        std::erase_if(card.instances,
                      [&](const MigInstance& instance) { return instance.start == made.start; });
    }
    if (switched_.contains(card.uuid) && card.instances.empty()) card.mig_mode = false;
  }
}

Result<std::string> Partitions::make(const TaskId& task, const std::string& card,
                                     const MigInstance& instance) {
  MUSTER_TRY(os::make_folders(folder_, 0700));
  if (!nvml_.is_in_mig_mode(card)) {
    MUSTER_TRY(os::replace_private_file(note_of(card), ""));
    switched_.insert(card);
    MUSTER_TRY(nvml_.set_mig_mode(card, true));
  }
  MUSTER_TRY(os::replace_private_file(note_of(to_text(task)), fmt::format("{} {}", card, instance.start)));
  made_[task] = {.card = card, .start = instance.start};
  return nvml_.make_instance(card, instance);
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
    return !is_running(task) && forget(nvml_.remove_instance(made.card, made.start), to_text(task));
  });
  std::erase_if(switched_, [&](const std::string& card) {
    const bool in_use =
        std::ranges::any_of(made_, [&](const auto& entry) { return entry.second.card == card; });
    return !in_use && forget(nvml_.set_mig_mode(card, false), card);
  });
  return result;
}

}  // namespace muster::agent
