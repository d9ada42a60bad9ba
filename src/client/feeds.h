#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "client/client.h"

// The API's two streams. Each goes on across a restart of the server or of an agent, and stops when it is
// destroyed, which its own callbacks must not do.
namespace muster::client {

// Gives the present state of some jobs, and then each change. A state may be given twice.
class JobFeed {
 public:
  struct Hooks {
    std::function<void(const api::Job&)> on_job;
    std::function<void(const Error&)> on_outage;  // Once for each.
    std::function<void(const Error&)> on_failure;
  };

  JobFeed(Client& client, std::vector<JobRef> jobs, Hooks hooks);

 private:
  void connect();
  void take(std::string_view bytes);

  Client& client_;
  api::EventQuery query_;
  Hooks hooks_;
  std::optional<net::HttpCall> call_;
  std::string unread_;
  bool in_outage_ = false;
  net::Timer retry_;
};

// Gives one stream of one task, each byte once.
class OutputFeed {
 public:
  struct Hooks {
    std::function<void(std::string_view)> on_bytes;
    std::function<void(std::int64_t bytes)> on_gap;  // They are no longer to be had.
    std::function<void(const Result<>&)> on_end;
  };

  OutputFeed(Client& client, JobRef job, api::OutputQuery query, Hooks hooks);

 private:
  void connect();
  void take(const net::HttpMessage& piece);

  Client& client_;
  JobRef job_;
  api::OutputQuery query_;
  Hooks hooks_;
  std::optional<net::HttpCall> call_;
  int failures_ = 0;
  net::Timer retry_;
};

}  // namespace muster::client
