#include "cli/completion.h"

#include <algorithm>
#include <array>
#include <set>

#include "cli/terminal.h"
#include "client/client.h"
#include "model/text.h"

namespace muster::cli {
namespace {

struct Script {
  std::string_view shell;
  std::string_view text;
};

constexpr std::array kScripts{Script{"bash", R"sh(_muster() {
  mapfile -t COMPREPLY < <("$1" complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _muster muster
)sh"},
                              Script{"zsh", R"sh(_muster() {
  local -a found
  found=(${(f)"$(${words[1]} complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
compdef _muster muster
)sh"},
                              Script{"fish", R"sh(function __muster_complete
  set -l before (commandline -opc)
  set -l current (commandline -ct)
  muster complete $before[2..] "$current" 2>/dev/null; or return
end
complete -c muster -a '(__muster_complete)'
complete -c muster -f -n '__muster_complete | string length -q'
)sh"}};

// Live jobs or nodes, if a server answers at once.
void add_from_server(std::string_view usage, std::set<std::string>& found) {
  net::Loop loop;
  Result<client::Client> client = client::Client::find(loop, "");
  if (!client) return;
  if (usage.contains("JOB")) {
    const api::JobPage page = client->call<api::JobPage>("GET", "/v1/jobs").value_or(api::JobPage{});
    for (const api::Job& job : page.jobs) found.insert(to_text(job.ref));
  } else {
    const api::NodePage page = client->call<api::NodePage>("GET", "/v1/nodes").value_or(api::NodePage{});
    for (const api::Node& node : page.nodes) found.insert(node.name);
  }
}

void add_for_command(const Command& command, std::span<const std::string> words,
                     std::set<std::string>& found) {
  const std::span<const std::string> before = words.first(words.size() - 1);
  const auto awaits_value = [&](const Flag& flag) {
    return !flag.value.empty() &&
           (before.back() == format::flag_name(flag.name) || before.back() == std::string{'-', flag.letter});
  };
  if (std::ranges::count(before, "--") > 0 || std::ranges::any_of(command.flags, awaits_value)) return;
  if (words.back().starts_with('-')) {
    found.insert("--help");
    for (const Flag& flag : command.flags) {
      if (!flag.help.empty()) found.insert(format::flag_name(flag.name));
    }
  } else if (command.usage == "SHELL") {
    for (const Script& script : kScripts) found.emplace(script.shell);
  } else if (command.usage.contains("JOB") || command.usage.contains("NODE")) {
    add_from_server(command.usage, found);
  }
}

Result<int> print_script(const Invocation& invocation) {
  const auto* script = std::ranges::find(kScripts, invocation.words[0], &Script::shell);
  if (script == kScripts.end()) {
    return fail(ErrorCode::kInvalid, "unknown shell " + in_quotes(invocation.words[0]),
                "choose bash, zsh or fish");
  }
  print(script->text);
  return 0;
}

}  // namespace

std::vector<std::string> completions(std::span<const Command> commands, std::span<const std::string> words) {
  if (words.empty()) return {};
  const std::string typed = joined(words.first(words.size() - 1), " ") + (words.size() > 1 ? " " : "");
  std::set<std::string> found;
  for (const Command& command : commands) {
    if (command.section.empty()) continue;
    const std::string name = std::string(command.name) + " ";
    if (typed.starts_with(name)) {
      add_for_command(command, words, found);
    } else if (name.starts_with(typed)) {
      found.insert(name.substr(typed.size(), name.find(' ', typed.size()) - typed.size()));
    }
  }
  std::erase_if(found, [&](const std::string& word) { return !word.starts_with(words.back()); });
  return {found.begin(), found.end()};
}

Command completion_command() {
  return {.name = "completion",
          .section = "Setting up",
          .summary = "Print the completion script for bash, zsh or fish",
          .words = Words::kOne,
          .usage = "SHELL",
          .examples = {"echo 'source <(muster completion bash)' >> ~/.bashrc",
                       "muster completion fish > ~/.config/fish/completions/muster.fish"},
          .run = print_script};
}

}  // namespace muster::cli
