#pragma once

#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "model/changes.h"
#include "net/http_server.h"
#include "server/engine.h"
#include "server/job_reader.h"

namespace muster::server {

// Server-sent events: each job and node, whole, whenever a change to it has become durable.
// A change costs nothing unless someone listens for it.
class Events {
 public:
  Events(net::Loop& loop, const Engine& engine, JobReader& jobs);

  // What a subscriber may see by now, or nothing if they are to be cut off.
  using Warrant = std::function<std::optional<Sight>()>;

  // With no jobs named, everything. Otherwise those jobs, beginning with their present state.
  [[nodiscard]] Result<> subscribe(const net::ExchangePtr& exchange, std::span<const JobRef> jobs,
                                   Warrant warrant);
  // Only that something has changed, so that a busy cluster floods nobody.
  void subscribe_briefly(const net::ExchangePtr& exchange, Warrant warrant);
  void publish(const Changes& changes);
  // Asks each warrant again, as it also does now and then.
  void review();

 private:
  struct Subscriber {
    std::vector<JobRef> jobs;
    Warrant warrant;
    Sight sight;
  };

  void open(const net::ExchangePtr& exchange, const std::string& present, Subscriber subscriber);
  void hint();
  void publish(const Job& job);
  void publish_unmade_elements(const Job& array);
  void send(const net::ExchangePtr& exchange, const std::string& event);
  void unsubscribe(const net::ExchangePtr& exchange);
  void keep_alive();

  const Engine& engine_;
  JobReader& jobs_;
  std::map<net::ExchangePtr, Subscriber> subscribers_;
  std::set<net::ExchangePtr> to_everything_;
  std::set<net::ExchangePtr> to_hints_;
  std::map<JobRef, std::set<net::ExchangePtr>> to_job_;
  std::set<net::ExchangePtr> too_slow_;
  bool has_news_ = false;
  bool is_resting_ = false;  // From the last hint.
  net::Timer rest_;
  net::Timer ticker_;
};

}  // namespace muster::server
