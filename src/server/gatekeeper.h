#pragma once

#include <functional>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "net/web.h"
#include "server/auditor.h"

namespace muster::server {

struct PolicyQuestion {
  std::string action;
  std::string by;
  std::string user;  // Whose job it is.
  std::vector<std::string> groups;
  JobSpec job;
};

// Asks the site's policy engine about jobs, in the form that Open Policy Agent takes.
class Gatekeeper {
 public:
  using Done = std::move_only_function<void(Result<>)>;

  Gatekeeper(net::Loop& loop, const Engine& engine, Auditor& auditor)
      : loop_(loop), engine_(engine), auditor_(auditor) {}

  // Unless it fails, it calls back, later. Requires: the configuration has a webhook.
  [[nodiscard]] Result<> ask(const PolicyQuestion& question, Done done);

 private:
  net::Loop& loop_;
  const Engine& engine_;
  Auditor& auditor_;
  std::list<std::pair<std::string, std::optional<net::WebCall>>> calls_;  // With who asks.
};

// Nothing if it is no verdict at all.
[[nodiscard]] std::optional<Result<>> verdict_in(std::string_view answer);

}  // namespace muster::server
