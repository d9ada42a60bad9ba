#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace muster::testing {

// While it lives, SQLite keeps its files here.
class Disk {
 public:
  struct Write {
    std::int64_t offset = 0;
    std::optional<std::string> bytes;  // If absent, the file is cut off there.

    void apply_to(std::string& text) const;
  };
  struct File {
    std::string synced;
    std::vector<Write> unsynced;
    std::string visible;
    std::deque<std::string> shared_memory;
  };

  Disk();
  Disk(const Disk&) = delete;
  Disk& operator=(const Disk&) = delete;
  ~Disk();

  // When every connection has been closed. If the power was lost, so is any part of what was not synced.
  void restart(bool lost_power);

  std::map<std::string, File> files;
  std::optional<int>
      operations_left;  // Writes and syncs. At 0 its process is dead, and nothing has any effect.
  bool is_full = false;
  std::int64_t writes_lost = 0;
};

}  // namespace muster::testing
