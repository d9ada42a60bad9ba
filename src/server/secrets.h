#pragma once

#include <functional>
#include <list>
#include <map>
#include <string>
#include <vector>

#include "model/token.h"
#include "net/script.h"
#include "server/engine.h"

namespace muster::server {

// Users' and queues' secrets. They are sealed under a key that is not in the store, and opened only for a
// launch.
class Secrets {
 public:
  using Values = std::map<std::string, std::string>;  // By name.
  using Done = std::move_only_function<void(const Result<Values>&)>;

  Secrets(net::Loop& loop, const Engine& engine, std::string state, const std::vector<StoredSecret>& stored);

  [[nodiscard]] static std::string owner_of(Uid user);
  [[nodiscard]] static std::string owner_of(const std::string& queue);
  // Empty if it is a user's.
  [[nodiscard]] static std::string queue_of(const StoredSecret& secret);

  // Of no use until it has been stored and taken.
  [[nodiscard]] Result<StoredSecret> seal(const std::string& owner, const std::string& name,
                                          std::string value);
  void take(const StoredSecret& secret);
  [[nodiscard]] const auto& all() const { return secrets_; }

  // As far as can be told without the site's command.
  [[nodiscard]] Result<> check_are_there(const JobSpec& spec, const User& owner) const;
  // May call back at once. The ranks of an attempt share one fetch.
  void fetch(const Job& job, Done done);

 private:
  struct Fetch {
    std::pair<JobId, std::size_t> attempt;
    Environment about;
    Values values;
    std::vector<std::string> missing;
    std::vector<Done> waiters;
    std::optional<net::Script> command;
  };
  using Fetches = std::list<Fetch>;

  [[nodiscard]] const SecretSources& config() const { return engine_.cluster().config().security.secrets; }
  [[nodiscard]] Result<std::string> key(bool may_make) const;
  // The user's own, else its queue's, else that of the nearest queue above.
  [[nodiscard]] const StoredSecret* find(const std::string& name, const JobSpec& spec,
                                         const User& owner) const;
  [[nodiscard]] Result<> open_stored(const Job& job, Fetch& fetch) const;
  void start_commands();
  void run_command(Fetches::iterator fetch);

  net::Loop& loop_;
  const Engine& engine_;
  std::string state_;
  std::map<std::pair<std::string, std::string>, StoredSecret> secrets_;  // By owner and name.
  Fetches fetches_;
};

}  // namespace muster::server
