#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>

#include "model/pool.h"
#include "net/script.h"

// The contract with a pool's provider, which docs/pools.md states.
namespace muster::server {

struct ProviderSite {
  std::string cluster;  // Its id, which no other has.
  std::string server;   // Where agents join.
  std::string state;
};

struct MachineLine {
  std::string id;
  std::string node;   // Empty for one that the cluster does not know.
  std::string token;  // Only for creating a rented one.
};

// `action` is list, create or delete.
[[nodiscard]] net::Script::Call provider_call(const Pool& pool, const ProviderSite& site,
                                              std::string_view action, std::span<const MachineLine> machines);

// Of what `list` has printed.
[[nodiscard]] Result<std::set<std::string>> machine_ids_in(std::string_view answer);

}  // namespace muster::server
