#include "cli/help.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "cli/terminal.h"
#include "format/units.h"

namespace muster::cli {
namespace {

std::size_t help_width() { return std::clamp<std::size_t>(terminal_width().value_or(100), 60, 100); }

std::string entry(std::string_view term, std::size_t term_width, std::string_view meaning) {
  return fmt::format("  {:<{}}  {}\n", term, term_width, wrapped(meaning, term_width + 4, help_width()));
}

}  // namespace

std::string term_for(const Flag& flag) {
  return fmt::format("{}{}{}{}", flag.letter == 0 ? "    " : fmt::format("-{}, ", flag.letter),
                     format::flag_name(flag.name), flag.value.empty() ? "" : " ", flag.value);
}

std::string usage_of(const Command& command) {
  return std::string(format::trimmed(
      fmt::format("muster {} {}{}", command.name, command.flags.empty() ? "" : "[FLAGS] ", command.usage)));
}

std::string overview(std::span<const Command> commands, std::string_view family) {
  constexpr std::size_t kNameWidth = 18;
  std::vector<std::pair<std::string_view, std::string>> sections;  // In the order of their first commands.
  for (const Command& command : commands) {
    if (command.section.empty() || (!family.empty() && !command.name.starts_with(fmt::format("{} ", family))))
      continue;
    auto section = std::ranges::find(sections, command.section, [](const auto& each) { return each.first; });
    if (section == sections.end()) section = sections.emplace(section, command.section, "");
    section->second += entry(command.name, kNameWidth, command.summary);
  }

  std::string text =
      "muster queues, places and runs work on GPU clusters.\n\nUsage: muster COMMAND [FLAGS]\n";
  for (const auto& [heading, entries] : sections) text += fmt::format("\n{}:\n{}", heading, entries);
  return text + "\n`muster COMMAND --help` gives its flags and examples.\n";
}

std::string help_for(const Command& command) {
  std::string text = fmt::format("{}.\n\nUsage: {}\n", command.summary, usage_of(command));
  if (!command.details.empty()) text += fmt::format("\n{}\n", wrapped(command.details, 0, help_width()));

  if (!command.flags.empty()) text += "\nFlags:\n";
  std::size_t width = 0;
  for (const Flag& flag : command.flags) width = std::max(width, term_for(flag).size());
  for (const Flag& flag : command.flags) {
    if (!flag.help.empty()) text += entry(term_for(flag), width, flag.help);
  }

  text += "\nExamples:\n";
  for (const std::string_view example : command.examples) text += fmt::format("  {}\n", example);
  return text;
}

}  // namespace muster::cli
