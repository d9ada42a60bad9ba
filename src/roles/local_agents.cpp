#include "roles/local_agents.h"

#include <fmt/core.h>

#include <algorithm>

#include "os/process.h"
#include "protocol/endpoint.h"

namespace muster::roles {
namespace {

constexpr std::size_t kMostAgents = 512;

std::vector<std::string> wanted_names(const Config& config) {
  std::vector<std::string> names;
  for (const NodeEntry& entry : config.nodes)
    names.insert(names.end(), entry.names.names.begin(), entry.names.names.end());
  if (!names.empty()) return names;
  const std::string own = os::host_name();
  return {validate_name("node", own) ? own : "local"};
}

}  // namespace

LocalAgents::LocalAgents(net::Loop& loop, std::string state, std::function<void(const std::string&)> on_exit)
    : loop_(loop), state_(std::move(state)), on_exit_(std::move(on_exit)) {}

LocalAgents::~LocalAgents() {
  for (auto& [name, agent] : agents_) agent.lifeline = {};
  for (const auto& [name, agent] : agents_) os::reap(agent.pid);
}

Result<> LocalAgents::match(const control::Cluster& cluster) {
  const std::vector<std::string> wanted = wanted_names(cluster.config());
  if (wanted.size() > kMostAgents) {
    return fail(ErrorCode::kTooLarge,
                fmt::format("the configuration lists {} nodes, and up starts at most {} agents",
                            wanted.size(), kMostAgents),
                "for a real cluster, run `muster server` here and `muster agent` on each node");
  }
  for (const std::string& name : wanted) {
    if (!agents_.contains(name)) MUSTER_TRY(start(name, wanted.size() > 1));
  }
  if (agents_.size() == wanted.size()) return {};
  for (auto& [name, agent] : agents_) {
    if (std::ranges::count(wanted, name) > 0) continue;
    if (const auto node = cluster.node(name); !node || node->tasks.empty()) agent.lifeline = {};
  }
  return {};
}

bool LocalAgents::all_joined(const control::Cluster& cluster) const {
  return std::ranges::all_of(agents_, [&](const auto& agent) {
    const NodePtr node = cluster.find_node(agent.first);
    return node && node->presence != Presence::kDown;
  });
}

Result<> LocalAgents::start(const std::string& name, bool shares_machine) {
  Result<os::Pipe> lifeline = os::make_pipe();
  MUSTER_TRY(lifeline);
  std::vector<std::string> arguments{"muster",
                                     "agent",
                                     "--lifeline",
                                     "--name",
                                     name,
                                     "--state",
                                     state_ + "/agents/" + name,
                                     "--server",
                                     fmt::format("unix:{}{}", state_, protocol::kSocketName)};
  // Or each would offer the same real cards and CPUs. What the configuration declares, the server adds.
  if (shares_machine) arguments.insert(arguments.end(), {"--gpus", "0", "--pin-cpus", "false"});
  Environment env = os::environment();
  env.erase("MUSTER_JOIN_TOKEN");
  const Result<std::string> program = os::own_program();
  MUSTER_TRY(program);
  Result<os::Child> child = os::spawn({.program = *program,
                                       .arguments = std::move(arguments),
                                       .env = std::move(env),
                                       .pass_as_3 = lifeline->read_end.get(),
                                       .detached = true});
  MUSTER_TRY(child);

  Process& agent = agents_[name];
  agent.pid = child->pid;
  agent.lifeline = std::move(lifeline->write_end);
  agent.ended.emplace(loop_, std::move(child->ended)).when_readable([this, name] {
    const auto gone = agents_.extract(name);
    os::reap(gone.mapped().pid);
    if (gone.mapped().lifeline) on_exit_(name);
  });
  return {};
}

}  // namespace muster::roles
