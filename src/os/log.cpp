#include "os/log.h"

#include <unistd.h>

#include <tuple>

#include "os/clock.h"
#include "os/fd.h"

namespace muster::os {
namespace {

struct Settings {
  std::string who = "muster";
  bool quiet = false;
};

Settings& settings() {
  static Settings instance;
  return instance;
}

}  // namespace

void set_up_log(std::string who, bool quiet) { settings() = {.who = std::move(who), .quiet = quiet}; }

void write_log(bool is_warning, std::string_view text) {
  if (settings().quiet && !is_warning) return;
  std::ignore = write_all(STDERR_FILENO, fmt::format("{} {}: {}{}\n", local_time(now()), settings().who,
                                                     is_warning ? "warning: " : "", printable(text)));
}

std::string printable(std::string_view text) {
  std::string safe;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<unsigned char>(text[at]);
    const bool c1_control =
        byte == 0xC2 && at + 1 < text.size() && (static_cast<unsigned char>(text[at + 1]) & 0xE0) == 0x80;
    if (c1_control) {
      safe += fmt::format("\\u{:04x}", static_cast<unsigned char>(text[++at]));
    } else if (byte < ' ' || byte == 0x7F) {
      safe += byte == '\n' ? "\\n" : fmt::format("\\x{:02x}", byte);
    } else {
      safe += text[at];
    }
  }
  return safe;
}

}  // namespace muster::os
