#include "cli/terminal.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <cwchar>

#include "format/units.h"
#include "os/fd.h"
#include "os/log.h"

namespace muster::cli {
namespace {

bool& failed() {
  static bool flag = false;
  return flag;
}

struct Character {
  std::size_t bytes = 1;
  std::size_t columns = 1;
};

Character first_of(std::string_view text) {
  const std::size_t bytes = format::utf8_length(text);
  if (bytes <= 1) return {};
  static const locale_t kUtf8 = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = ::uselocale(kUtf8);
  wchar_t letter = L'?';
  std::mbstate_t state{};
  std::ignore = std::mbrtowc(&letter, std::string(text.substr(0, bytes)).c_str(), bytes, &state);
  const int columns = ::wcwidth(letter);
  ::uselocale(before);
  return {.bytes = bytes, .columns = columns < 0 ? 1 : static_cast<std::size_t>(columns)};
}

}  // namespace

void print(std::string_view text) {
  if (failed() || os::write_all(STDOUT_FILENO, text)) return;
  failed() = true;
  if (errno != EPIPE) report(os::cannot("write to standard output").error());
}

bool output_failed() { return failed(); }

void note(std::string_view text) {
  std::string lines = "muster: ";
  for (const std::string_view line : format::split(text, '\n')) {
    lines += (lines.ends_with('\n') ? "  " : "") + os::printable(line) + "\n";
  }
  std::ignore = os::write_all(STDERR_FILENO, lines);
}

void report(const Error& error) {
  note(error.hint.empty() ? error.message : fmt::format("{}\n{}", error.message, error.hint));
}

std::optional<std::size_t> terminal_width() {
  winsize size{};
  if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return std::nullopt;
  return size.ws_col;
}

std::size_t width_of(std::string_view text) {
  std::size_t columns = 0;
  while (!text.empty()) {
    const Character first = first_of(text);
    columns += first.columns;
    text.remove_prefix(first.bytes);
  }
  return columns;
}

std::string fitted(std::string_view text, std::size_t width) {
  if (width_of(text) <= width) return std::string(text);
  std::size_t kept = 0;
  for (std::size_t columns = 1; kept < text.size();) {
    const Character next = first_of(text.substr(kept));
    columns += next.columns;
    if (columns > width) break;
    kept += next.bytes;
  }
  return fmt::format("{}…", text.substr(0, kept));
}

std::string wrapped(std::string_view text, std::size_t indent, std::size_t width) {
  std::string lines;
  std::size_t column = indent;
  for (bool first = true; const std::string_view word : format::split(text, ' ')) {
    const bool breaks = column + 1 + width_of(word) > width && column > indent;
    if (!std::exchange(first, false)) {
      lines += breaks ? "\n" + std::string(indent, ' ') : " ";
      column = breaks ? indent : column + 1;
    }
    lines += word;
    column += width_of(word);
  }
  return lines;
}

}  // namespace muster::cli
