#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/error.h"

// The files of Slurm's that are lines of KEY=VALUE.
namespace muster::slurm {

class ConfLine {
 public:
  struct Setting {
    std::string key;
    std::string value;
    std::string where;  // FILE:LINE
    bool is_taken = false;
  };
  std::vector<Setting> settings;  // The first says what the line is about.

  [[nodiscard]] bool is(std::string_view key) const;
  // The value of that key in any letter case, which then counts as carried over.
  std::optional<std::string> take(std::string_view key);
  // Adds the settings that this one lacks, as from a NodeName=DEFAULT line.
  void fall_back_on(const ConfLine& defaults);
  [[nodiscard]] std::unexpected<Error> blame(const Error& error) const;
};

// With what it includes.
[[nodiscard]] Result<std::vector<ConfLine>> read_conf(const std::string& path);
// Lines such as `Account - 'vision':Fairshare=2`, as Account=vision Fairshare=2.
[[nodiscard]] Result<std::vector<ConfLine>> read_dump(const std::string& path);

}  // namespace muster::slurm
