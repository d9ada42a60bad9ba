#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "server/auditor.h"
#include "server/engine.h"
#include "server/provider_call.h"

namespace muster::server {

// Brings each pool's provider into line with the core, in rounds: list, delete, create. A round goes by what
// is listed and what is on record, and not by what has been done before, so a crash anywhere costs at most a
// repeat.
class Providers {
 public:
  struct Hooks {
    std::function<ProviderSite()> site;
    std::function<std::string(const std::string& machine)> token_for;
    std::function<void(const std::string& node)> hang_up_on;
  };

  Providers(net::Loop& loop, Engine& engine, Auditor& auditor, Hooks hooks);
  ~Providers();

  void follow(const Changes& changes);
  // After the configuration has changed, or the core was rebuilt.
  void configure();

 private:
  class Keeper;

  net::Loop& loop_;
  Engine& engine_;
  Auditor& auditor_;
  Hooks hooks_;
  std::map<std::string, std::shared_ptr<Keeper>> keepers_;  // By pool.
};

// Refuses a configuration under which a pool would look elsewhere for the machines that it has.
[[nodiscard]] Result<> check_finds_machines(const control::Cluster& cluster, const Config& next);
// Likewise at a start, and also one that has no room for them.
[[nodiscard]] Result<> check_finds_machines(std::span<const Node> saved, store::Store& store,
                                            const Config& next);

}  // namespace muster::server
