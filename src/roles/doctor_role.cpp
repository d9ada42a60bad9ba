#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "agent/doctor.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "format/units.h"
#include "os/log.h"
#include "os/process.h"
#include "roles/roles.h"

namespace muster::agent {

format::Names names_of(format::Tag<Diagnosis::Verdict>) {
  static constexpr std::array<std::string_view, 3> kNames{"ok", "warning", "failed"};
  return kNames;
}

const format::Record& record_of(format::Tag<Diagnosis>) {
  using format::field;
  using T = Diagnosis;
  static const format::Record kRecord{"Diagnosis",
                                      {field<&T::check>("check"), field<&T::verdict>("verdict"),
                                       field<&T::finding>("finding"), field<&T::remedy>("remedy")}};
  return kRecord;
}

}  // namespace muster::agent

namespace muster::roles {
namespace {

using agent::Diagnosis;

std::string text_of(const Diagnosis& each) {
  constexpr std::size_t kIndent = 22;
  const auto wrapped = [](const std::string& text) {
    return cli::wrapped(os::printable(text), kIndent,
                        std::max<std::size_t>(cli::terminal_width().value_or(500), 60));
  };
  std::string text =
      fmt::format("{:<9}{:<13}{}\n", format::name_of(each.verdict), each.check, wrapped(each.finding));
  if (!each.remedy.empty()) text += fmt::format("{:<9}{:<13}{}\n", "", "  to mend:", wrapped(each.remedy));
  return text;
}

Result<int> examine(const cli::Invocation& invocation) {
  const Result<std::string> state = state_folder(invocation, "muster-agent");
  MUSTER_TRY(state);
  const std::string token =
      invocation.has("token") ? invocation.text("token") : os::variable("MUSTER_JOIN_TOKEN");
  std::vector<Diagnosis> all = agent::examine_machine(*state);
  std::ranges::move(agent::examine_link(*state, {.server = invocation.text("server"),
                                                 .token = std::string(format::trimmed(token))}),
                    std::back_inserter(all));
  if (invocation.has("json")) {
    cli::print_json(all);
  } else {
    for (const Diagnosis& each : all) cli::print(text_of(each));
  }
  return std::ranges::count(all, Diagnosis::Verdict::kFailed, &Diagnosis::verdict) > 0 ? 1 : 0;
}

}  // namespace

cli::Command doctor_command() {
  return {.name = "doctor",
          .section = "Setting up",
          .summary = "Check that this machine is fit to be a node, and say how to mend it",
          .flags =
              {{.name = "server", .value = "ADDRESS", .help = "Default: the one that its agent has joined"},
               {.name = "token", .value = "TOKEN", .help = "A join token to try; default: MUSTER_JOIN_TOKEN"},
               {.name = "state", .value = "DIR", .help = "The agent's folder, if that is not the default"},
               cli::kJsonFlag},
          .details =
              "Run it as the agent's user. It joins nothing and disturbs no job, and exits with 1 if a "
              "check has failed.",
          .examples = {"muster doctor", "muster doctor --server head:7420 --token join-..."},
          .run = examine};
}

}  // namespace muster::roles
