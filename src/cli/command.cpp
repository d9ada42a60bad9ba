#include "cli/command.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/completion.h"
#include "cli/help.h"
#include "cli/manual.h"
#include "cli/terminal.h"
#include "model/text.h"
#include "model/version.h"

namespace muster::cli {
namespace {

constexpr int kBadUsage = 2;

int refuse_unknown(std::span<const Command> commands, std::span<const std::string> arguments) {
  std::vector<std::string> all;
  std::vector<std::string> family;  // Such as `node drain`, for `node`.
  for (const Command& command : commands) {
    if (command.section.empty()) continue;
    all.emplace_back(command.name);
    if (command.name.starts_with(arguments[0] + " ")) family.emplace_back(command.name);
  }
  if (!family.empty() && (arguments.size() == 1 || arguments[1].starts_with('-'))) {
    print(overview(commands, arguments[0]));
    return arguments.size() == 1 ? kBadUsage : 0;
  }
  if (arguments[0].starts_with('-')) {
    report({.message = in_quotes(arguments[0]) + " is no command",
            .hint = "flags go after the command: muster jobs --json"});
    return kBadUsage;
  }
  const std::string typed = joined(arguments.first(family.empty() ? 1 : 2), " ");
  report({.message = "unknown command " + in_quotes(typed),
          .hint = suggest(typed, family.empty() ? all : family)});
  return kBadUsage;
}

int run_command(const Command& command, std::span<const std::string> arguments) {
  const Result<Invocation> invocation = parse(command, arguments);
  if (!invocation) {
    report(invocation.error());
    return kBadUsage;
  }
  if (invocation->has("help")) {
    print(help_for(command));
    return 0;
  }
  const Result<int> status = command.run(*invocation);
  if (!status) report(status.error());
  return status.value_or(1);
}

int dispatch(std::span<const Command> commands, std::vector<std::string> arguments) {
  if (arguments.size() > 1 && arguments[0] == "help") {
    arguments.erase(arguments.begin());
    arguments.emplace_back("--help");
  }
  const std::string first = arguments.empty() ? "help" : arguments[0];
  if (first == "help" || first == "--help" || first == "-h") {
    print(overview(commands));
    return arguments.empty() ? kBadUsage : 0;
  }
  if (first == "version" || first == "--version") {
    print(fmt::format("muster {}\n", version()));
    return 0;
  }
  const std::span<const std::string> rest = std::span(arguments).subspan(1);
  if (first == kCompleteCommand) {
    for (const std::string& word : completions(commands, rest)) print(word + "\n");
    return 0;
  }
  if (first == kManualCommand && rest.size() == 1) {
    const Result<> written = write_manual(commands, rest[0]);
    if (!written) report(written.error());
    return written ? 0 : 1;
  }
  for (const Command& command : commands) {
    if (command.name == first) return run_command(command, rest);
    if (!rest.empty() && command.name == first + " " + rest[0]) return run_command(command, rest.subspan(1));
  }
  return refuse_unknown(commands, arguments);
}

}  // namespace

int run(std::span<const Command> commands, std::span<const std::string> arguments) {
  const int status = dispatch(commands, {arguments.begin(), arguments.end()});
  // A script that saves our output must not take half of it for the whole.
  return status == 0 && output_failed() ? 1 : status;
}

}  // namespace muster::cli
