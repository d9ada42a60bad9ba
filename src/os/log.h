#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

// What servers and agents tell their administrator, on standard error.
namespace muster::os {

// Call it before any thread starts. When quiet, only warnings are written.
void set_up_log(std::string who, bool quiet);

void write_log(bool is_warning, std::string_view text);

// With each control character made visible, so that a name can't drive a terminal or forge a line.
[[nodiscard]] std::string printable(std::string_view text);

template <class... Args>
void log(fmt::format_string<Args...> format, Args&&... args) {
  write_log(false, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
  write_log(true, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace muster::os
