#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "agent/folders.h"
#include "agent/nvml.h"
#include "agent/patience.h"

namespace muster::agent {

// The MIG instances that this agent makes for tasks, and the cards that it puts into MIG mode for them. Each
// is noted on disk before it is made, so that the next agent can tell it from an administrator's.
class Partitions {
 public:
  // Takes over what is noted.
  Partitions(const Folders& folders, Nvml nvml);

  // Makes the cards look as they would without what is ours. One that has another's instances is no longer
  // ours.
  void hide_from(std::vector<GpuCard>& cards);

  // Returns the instance's UUID.
  [[nodiscard]] Result<std::string> make(const TaskId& task, const std::string& card,
                                         const MigInstance& instance);
  // Removes the instances of the tasks that are over, and makes each card whole that has none left.
  [[nodiscard]] Result<> clear_up(const std::function<bool(const TaskId&)>& is_running);
  [[nodiscard]] bool has_partitioned(const std::string& card) const { return switched_.contains(card); }

 private:
  struct Made {
    std::string card;
    int start = 0;
  };

  [[nodiscard]] std::string note_of(const std::string& name) const { return folder_ + "/" + name; }

  std::string folder_;
  std::string boot_id_;
  Nvml nvml_;
  Patience patience_;
  std::map<TaskId, Made> made_;
  std::set<std::string> switched_;
};

}  // namespace muster::agent
