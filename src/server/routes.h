#pragma once

#include <functional>
#include <list>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "format/api_cluster.h"
#include "server/agents.h"
#include "server/call.h"
#include "server/certificates.h"
#include "server/events.h"
#include "server/gatekeeper.h"
#include "server/headroom.h"
#include "server/job_reader.h"
#include "server/rate_limit.h"
#include "server/retry_keys.h"
#include "server/sessions.h"
#include "server/single_sign_on.h"
#include "server/tallies.h"

// The REST API is one table of routes. Dispatch, access checks and the OpenAPI document all read it.
namespace muster::server {

class Atlas;
class Chronicle;
class Courier;
class GridWatch;
class Peers;
class Reports;
struct Survey;
template <class Findings>
class Surveyor;

struct WaitingStep {
  Call call;
  StepRequest request;
};

// What the handlers work with.
struct Services {
  Engine& engine;
  JobReader& jobs;
  Keys& keys;
  Certificates& certificates;
  Identity& identity;
  SingleSignOn& single_sign_on;
  Auditor& auditor;
  Secrets& secrets;
  Gatekeeper& gatekeeper;
  Agents& agents;
  Events& events;
  net::Worker& forecasts;
  Meter& meter;
  Chronicle& chronicle;
  Surveyor<Survey>& surveyor;
  Surveyor<Atlas>& cartographer;
  Reports& reports;
  Reports& replays;  // They may take minutes, for which no other report should wait.
  GridWatch& carbon;
  GridWatch& power_price;
  Peers& peers;
  Courier& courier;
  std::function<Result<api::Reloaded>()> reload;
  std::function<std::optional<api::KubernetesStatus>()> kubernetes;
  std::string address;  // Where others reach this server over TCP.
  std::string store;
  std::int64_t epoch = 0;
  RetryKeys retry_keys;
  std::map<JobId, std::list<WaitingStep>> waiting_steps;
  Tickets tickets;
  RateLimit rates;
  Headroom headroom;
  Tallies tallies;

  [[nodiscard]] const Security& security() const { return engine.cluster().config().security; }
  [[nodiscard]] Standing standing(const Call& call) const { return identity.standing_of(call.caller); }

  // Audits what the call has just changed, and goes on when both are durable. If they can't be, it is
  // refused.
  void commit(const Call& call, AuditRecord record, std::move_only_function<void()> then) const;
  template <class Answer>
  void commit_and_reply(const Call& call, Answer answer) const {
    commit(call, call.audit_record(), [call, answer = std::move(answer)] { call.reply(answer); });
  }
};

enum class Access : std::uint8_t {
  kAnyone,
  kUsersAndJobs,  // The handler keeps a job's token to that job.
  kUsers,
  kAgents,  // Or an administrator on the server's own socket.
};

// Who may use a route on a {job} of another's that they can see.
enum class OnOthers : std::uint8_t {
  kNobody,    // Or the handler decides.
  kManagers,  // Of its queue.
  kAdmins,    // Of the cluster, since it is as good as being the job's owner.
};

struct Route {
  std::string_view method;
  std::string_view path;  // With at most one {placeholder}.
  std::string_view name;
  std::string_view summary;
  Access access = Access::kUsers;
  // Up to a queue manager, in any queue; beyond, over the whole cluster. A job's token needs none.
  Role least = Role::kViewer;
  OnOthers on_others = OnOthers::kNobody;
  bool has_private_input = false;          // It stays out of the audit trail.
  const format::Record* input = nullptr;   // The query of a GET, else the body.
  const format::Record* output = nullptr;  // If the answer is JSON of a known form,
  std::string_view media_type;             // and if it is not.
  std::string_view input_type;             // Of a body that is not JSON.
  int status = 200;
  // An error is sent as the answer. Otherwise the handler answers, now or later.
  Result<> (*handle)(Services& services, const Call& call) = nullptr;
  bool crosses_clusters = false;  // It may be passed on to a peer, and asked by one.
};

template <class T>
[[nodiscard]] const format::Record* form() {
  return &record_of(format::Tag<T>{});
}

[[nodiscard]] std::vector<Route> submit_routes();
[[nodiscard]] std::vector<Route> job_routes();
[[nodiscard]] std::vector<Route> step_routes();
[[nodiscard]] std::vector<Route> bulk_routes();
[[nodiscard]] std::vector<Route> sharing_routes();
[[nodiscard]] std::vector<Route> node_routes();
[[nodiscard]] std::vector<Route> site_routes();
[[nodiscard]] std::vector<Route> token_routes();
[[nodiscard]] std::vector<Route> secret_routes();
[[nodiscard]] std::vector<Route> watch_routes();
[[nodiscard]] std::vector<Route> planning_routes();
[[nodiscard]] std::vector<Route> usage_routes();
[[nodiscard]] std::vector<Route> view_routes();
[[nodiscard]] std::vector<Route> session_routes();
[[nodiscard]] std::vector<Route> service_routes();
[[nodiscard]] std::vector<Route> pipeline_routes();
[[nodiscard]] std::vector<Route> schedule_routes();
[[nodiscard]] std::vector<Route> relay_routes();
[[nodiscard]] std::vector<Route> reach_routes();
[[nodiscard]] std::span<const Route> routes();

// Both go on once the change is durable. Revoking a token takes those with it that it has made.
[[nodiscard]] Result<> issue_token(Services& services, const Call& call, const User& holder, std::string note,
                                   TokenTerms terms, std::function<void(const api::Token&)> then);
void revoke_token(Services& services, const Call& call, const std::string& id, std::function<void()> then);
// Empty if it has none.
[[nodiscard]] std::string_view bearer_token(const net::HttpMessage& request);

// For a query that may name a queue: that it exists, and its name with those beneath it. None for no name.
[[nodiscard]] Result<> check_queue(const Services& services, const std::string& name);
[[nodiscard]] std::set<std::string> queues_within(const Policy& policy, const std::string& name);

// With the addresses of all servers, if there are several.
[[nodiscard]] api::Join join_of(const Services& services, std::optional<Duration> lifetime = std::nullopt);

// Starts the steps for which these changes have made room.
void retry_waiting_steps(Services& services, const Changes& changes);

void dispatch(Services& services, const net::ExchangePtr& exchange, const Origin& origin);

}  // namespace muster::server
