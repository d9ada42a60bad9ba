#include "cli/manual.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "cli/help.h"
#include "format/units.h"
#include "model/version.h"
#include "os/files.h"

namespace muster::cli {
namespace {

// One line of text, in which roff finds no request and replaces no character.
std::string plain(std::string_view text) {
  std::string line = text.starts_with('.') ? "\\&" : "";
  for (const char letter : text) {
    switch (letter) {
      case '\\': line += "\\e"; break;
      case '-': line += "\\-"; break;
      case '\'': line += "\\(aq"; break;
      case '`': line += "\\(ga"; break;
      case '~': line += "\\(ti"; break;
      case '\n': line += ' '; break;
      default: line += letter;
    }
  }
  return line;
}

std::string page_name(const Command& command) {
  std::string name = fmt::format("muster-{}", command.name);
  std::ranges::replace(name, ' ', '-');
  return name;
}

std::string heading(const std::string& name, std::string_view summary, std::string_view usage) {
  return fmt::format(".TH {0} 1 \"\" \"muster {1}\"\n.nh\n.ad l\n.SH NAME\n{0} \\- {2}\n.SH SYNOPSIS\n{3}\n",
                     plain(name), version(), plain(summary), plain(usage));
}

std::string entry(std::string_view term, std::string_view meaning) {
  return fmt::format(".TP\n\\fB{}\\fR\n{}\n", plain(term), plain(meaning));
}

std::string page_for(const Command& command) {
  std::string page = heading(page_name(command), command.summary, usage_of(command));
  if (!command.details.empty()) page += fmt::format(".SH DESCRIPTION\n{}\n", plain(command.details));
  if (!command.flags.empty()) page += ".SH FLAGS\n";
  for (const Flag& flag : command.flags) {
    if (!flag.help.empty()) page += entry(format::trimmed(term_for(flag)), flag.help);
  }
  page += ".SH EXAMPLES\n";
  for (const std::string_view example : command.examples) page += fmt::format(".PP\n{}\n", plain(example));
  return page + ".SH SEE ALSO\n.BR muster (1)\n";
}

std::string front_page(std::span<const Command> commands) {
  std::vector<std::string_view> sections;
  for (const Command& command : commands) {
    if (!command.section.empty() && std::ranges::count(sections, command.section) == 0)
      sections.push_back(command.section);
  }
  std::string page = heading("muster", "queue, place and run work on GPU clusters", "muster COMMAND [FLAGS]");
  page += ".SH COMMANDS\nEach has a page of its own, such as\n.BR muster\\-submit (1).\n";
  for (const std::string_view section : sections) {
    page += fmt::format(".SS {}\n", plain(section));
    for (const Command& command : commands) {
      if (command.section == section) page += entry(command.name, command.summary);
    }
  }
  return page + ".SH ENVIRONMENT\n" +
         entry("MUSTER_SERVER", "The server's address, unless it is this machine's") +
         entry("MUSTER_TOKEN", "Says who you are to a server over TCP") + ".SH FILES\n" +
         entry("/usr/share/doc/muster/README.md", "Where the manual begins");
}

Result<> write_page(const std::string& folder, const std::string& name, const std::string& text) {
  const Result<os::Fd> file =
      os::open_file(fmt::format("{}/{}.1", folder, name), O_WRONLY | O_CREAT | O_TRUNC, 0644);
  MUSTER_TRY(file);
  if (!os::write_all(file->get(), text)) return os::cannot("write in", folder);
  return {};
}

}  // namespace

Result<> write_manual(std::span<const Command> commands, const std::string& folder) {
  MUSTER_TRY(os::make_folders(folder, 0755));
  for (const Command& command : commands) {
    if (!command.section.empty()) MUSTER_TRY(write_page(folder, page_name(command), page_for(command)));
  }
  return write_page(folder, "muster", front_page(commands));
}

}  // namespace muster::cli
