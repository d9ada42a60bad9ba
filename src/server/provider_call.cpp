#include "server/provider_call.h"

#include <fmt/core.h>

#include <map>

#include "format/units.h"
#include "model/limits.h"
#include "model/text.h"
#include "os/process.h"

namespace muster::server {
namespace {

std::vector<std::string> command_of(const std::string& provider) {
  static const std::map<std::string, std::string> kShipped{
#include "provider_scripts.inc"
  };
  const auto script = kShipped.find(provider);
  if (script == kShipped.end()) return {provider};
  return {"bash", "-c", script->second, provider};
}

}  // namespace

net::Script::Call provider_call(const Pool& pool, const ProviderSite& site, std::string_view action,
                                std::span<const MachineLine> machines) {
  net::Script::Call call{.words = command_of(pool.provider),
                         .env = os::environment(),
                         .timeout = pool.timeout,
                         .longest_answer = limits::kFileBytes};
  call.words.emplace_back(action);
  std::erase_if(call.env, [](const auto& variable) { return variable.first.starts_with("MUSTER_"); });
  call.env.insert({{"MUSTER_CLUSTER", site.cluster},
                   {"MUSTER_SERVER", site.server},
                   {"MUSTER_STATE", site.state},
                   {"MUSTER_PROGRAM", os::own_program().value_or("muster")},
                   {"MUSTER_POOL", pool.name},
                   {"MUSTER_SPOT", pool.spot ? "true" : "false"}});
  for (const auto& [name, value] : pool.settings) call.env["MUSTER_SETTING_" + as_variable(name)] = value;
  for (const MachineLine& machine : machines)
    call.input +=
        std::string(format::trimmed(fmt::format("{} {} {}", machine.id, machine.node, machine.token))) + "\n";
  return call;
}

// What is listed and not known gets deleted, so a stray line must not pass for a machine.
Result<std::set<std::string>> machine_ids_in(std::string_view answer) {
  std::set<std::string> ids;
  for (const std::string_view line : format::split(answer, '\n')) {
    const std::string_view id = format::trimmed(line);
    if (id.empty()) continue;
    if (!validate_name("machine", id))
      return fail(ErrorCode::kInvalid, fmt::format("it printed {}, which is no machine's id", in_quotes(id)));
    ids.emplace(id);
  }
  return ids;
}

}  // namespace muster::server
