#include "server/configuring.h"

#include <fmt/core.h>

#include "format/config_loading.h"
#include "os/files.h"
#include "os/users.h"
#include "protocol/endpoint.h"
#include "server/server.h"

namespace muster::server {

Result<Config> read_config(const std::string& file) {
  if (file.empty()) return Config{};
  return format::load_config(file, [](const std::string& path) { return os::read_file(path); });
}

Result<Config> read_config(const Options& options) {
  if (options.config_map.empty()) return read_config(options.config_file);
  return format::load_config(kube::kConfigEntry, [&](const std::string& path) -> Result<std::string> {
    const auto entry = options.config_map_files.find(path.substr(path.rfind('/') + 1));
    if (entry != options.config_map_files.end()) return entry->second;
    return fail(ErrorCode::kInvalid,
                fmt::format("the ConfigMap {} has no entry {}", options.config_map, path));
  });
}

Result<> check_can_reach(const Config& config) {
  for (const Pool& pool : config.pools) {
    if (pool.provider.empty())
      return fail(ErrorCode::kInvalid, fmt::format("pool '{}' has no `provider`", pool.name),
                  "give local, ec2, or the absolute path of a program");
  }
  for (const PeerCluster& peer : config.federation.peers) {
    if (const Result<net::Endpoint> where = protocol::parse_endpoint(peer.server, peer.token); !where)
      return fail(ErrorCode::kInvalid, fmt::format("peer '{}': {}", peer.name, where.error().message),
                  where.error().hint);
  }
  return {};
}

void warn_of_unknown_users(const Config& config, std::vector<std::string>& warnings) {
  const auto check = [&](std::string_view key, const std::string& user) {
    if (!os::find_account(user))
      warnings.push_back(fmt::format("{}: this machine has no user '{}'", key, user));
  };
  for (const std::string& admin : config.admins) check("admins", admin);
  for (const Grant& grant : config.security.roles) {
    for (const std::string& user : grant.users) check("roles", user);
  }
  if (!config.security.sso) return;
  for (const AccountRule& rule : config.security.sso->accounts) check("sso", rule.account);
}

}  // namespace muster::server
