#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/time.h"

// What servers and agents tell their administrator, on standard error.
// An argument with a name, as in log("{node} is up", fmt::arg("node", name)), is also a field of a structured
// log.
namespace muster::os {

struct LogEntry {
  Instant time;
  std::string_view source;
  bool is_warning = false;
  std::string message;
  std::vector<std::pair<std::string_view, std::string>> fields;
};

// Gives one line, without its end.
using LogFormat = std::string (*)(const LogEntry& entry);

// Call it before any thread starts. When quiet, only warnings are written. Without a format, lines are for
// people.
void set_up_log(std::string who, bool quiet, LogFormat format = nullptr);

void write_log(bool is_warning, fmt::string_view format, fmt::format_args arguments);

// With each control character made visible, so that a name can't drive a terminal or forge a line.
[[nodiscard]] std::string printable(std::string_view text);

template <class... Args>
void log(fmt::format_string<Args...> format, Args&&... args) {
  write_log(false, format, fmt::make_format_args(args...));
}

template <class... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
  write_log(true, format, fmt::make_format_args(args...));
}

}  // namespace muster::os
