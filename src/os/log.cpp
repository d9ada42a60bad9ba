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
  LogFormat format = nullptr;
};

Settings& settings() {
  static Settings instance;
  return instance;
}

std::string for_people(const LogEntry& entry) {
  return fmt::format("{} {}: {}{}", local_time(entry.time), entry.source, entry.is_warning ? "warning: " : "",
                     printable(entry.message));
}

}  // namespace

void set_up_log(std::string who, bool quiet, LogFormat format) {
  settings() = {.who = std::move(who), .quiet = quiet, .format = format};
}

void write_log(bool is_warning, fmt::string_view format, fmt::format_args arguments) {
  if (settings().quiet && !is_warning) return;
  LogEntry entry{.time = now(),
                 .source = settings().who,
                 .is_warning = is_warning,
                 .message = fmt::vformat(format, arguments)};
  for (std::string_view rest(format.data(), format.size()); rest.contains('{');) {
    rest.remove_prefix(rest.find('{') + 1);
    const std::string_view name = rest.substr(0, rest.find('}'));
    if (arguments.get_id(fmt::string_view(name)) >= 0)
      entry.fields.emplace_back(name, fmt::vformat(fmt::format("{{{}}}", name), arguments));
  }
  std::ignore =
      write_all(STDERR_FILENO, (settings().format == nullptr ? for_people : settings().format)(entry) + "\n");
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
