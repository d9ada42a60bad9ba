#include "client/client.h"

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>
#include <thread>

#include "client/login_file.h"
#include "format/records.h"
#include "format/units.h"
#include "model/limits.h"
#include "model/text.h"
#include "os/files.h"
#include "os/log.h"
#include "os/process.h"
#include "os/unix_socket.h"
#include "os/users.h"
#include "protocol/endpoint.h"
#include "protocol/refusal.h"
#include "protocol/retry_key.h"

namespace muster::client {
namespace {

constexpr const char* kHowToFindAServer = "start one with `muster up`, or name it in MUSTER_SERVER";

bool is_put_off(const Error& error) { return error.hint.starts_with(protocol::kNothingSubmitted); }

std::string system_state(std::string_view role) { return fmt::format("/var/lib/{}", role); }

Result<std::string> nearby_socket() {
  std::string unanswered;
  for (const std::string& state : {default_state("muster"), system_state("muster"),
                                   default_state("muster-agent"), system_state("muster-agent")}) {
    const std::string path = state + std::string(protocol::kSocketName);
    if (os::connect_unix(path)) return "unix:" + path;
    if (unanswered.empty() && os::exists(path)) unanswered = "unix:" + path;
  }
  if (!unanswered.empty()) return unanswered;
  return fail(ErrorCode::kUnavailable, "no server or agent is running on this machine", kHowToFindAServer);
}

}  // namespace

std::string default_state(std::string_view role) {
  if (os::is_root()) return system_state(role);
  const std::string chosen = os::variable("XDG_STATE_HOME");
  return fmt::format("{}/{}", chosen.starts_with('/') ? chosen : os::variable("HOME") + "/.local/state",
                     role);
}

Result<Client> Client::find(net::Loop& loop, const std::string& address) {
  Result<std::string> where = address.empty() ? os::variable("MUSTER_SERVER") : address;
  std::string token(format::trimmed(os::variable("MUSTER_TOKEN")));
  if (where->empty() || (token.empty() && !where->starts_with("unix:"))) {
    const Result<std::optional<Login>> saved = load_login();
    MUSTER_TRY(saved);
    const Login login = saved->value_or(Login{});
    if (where->empty()) where = login.server;
    if (token.empty() && *where == login.server) token = login.token;
  }
  if (where->empty()) where = nearby_socket();
  MUSTER_TRY(where);
  if (token.empty()) token = os::variable("MUSTER_JOB_TOKEN");
  Result<net::Endpoint> endpoint = protocol::parse_endpoint(*where, token);
  MUSTER_TRY(endpoint);
  return Client(loop, std::move(*where), std::move(*endpoint), std::move(token));
}

Result<Client> Client::pinning(net::Loop& loop, const std::string& address, const std::string& pin,
                               std::string token) {
  Result<net::Endpoint> endpoint = protocol::pinned_endpoint(address, pin);
  MUSTER_TRY(endpoint);
  return Client(loop, address, std::move(*endpoint), std::move(token));
}

Client Client::turned_to(std::string cluster) const {
  Client other = *this;
  other.cluster_ = std::move(cluster);
  return other;
}

net::HttpMessage Client::request(std::string_view method, std::string target, std::string body,
                                 net::Headers headers) const {
  if (!token_.empty()) headers.emplace_back("Authorization", "Bearer " + token_);
  if (!cluster_.empty()) headers.emplace_back(protocol::kClusterHeader, cluster_);
  const bool has_type =
      std::ranges::any_of(headers, [](const auto& header) { return header.first == "Content-Type"; });
  if (!body.empty() && !has_type) headers.emplace_back("Content-Type", "application/json");
  return {.method = std::string(method),
          .target = std::move(target),
          .headers = std::move(headers),
          .body = std::move(body)};
}

Result<std::string> Client::interpret(Result<net::HttpMessage> answer) {
  if (!answer) {
    Error& error = answer.error();
    if (error.message == os::errno_text(EACCES)) error.hint = "its state folder must let you in";
    return fail(error.code, fmt::format("cannot reach the server at {}: {}", address_, error.message),
                error.hint.empty() && !reached_ ? kHowToFindAServer : error.hint);
  }
  reached_ = true;
  if (answer->status / 100 == 2) return std::move(answer->body);
  return std::unexpected(protocol::refusal_in(*answer));
}

Result<std::string> Client::exchange(const net::HttpMessage& request) {
  std::optional<std::chrono::steady_clock::time_point> give_up_at;
  for (Duration pause = 20ms;; pause = std::min<Duration>(pause * 2, 1s)) {
    Result<net::HttpMessage> answer;
    const net::HttpCall call(*loop_, endpoint_, request, 60s, {.on_done = [&](Result<net::HttpMessage> got) {
      answer = std::move(got);
      loop_->stop();
    }});
    loop_->run();
    reached_ |= call.connected();
    // The server itself is well, and says that a peer is not.
    const bool is_about_a_peer = !cluster_.empty() && answer && request.header("Idempotency-Key").empty();
    Result<std::string> body = interpret(std::move(answer));
    const auto now = std::chrono::steady_clock::now();
    // From the first failure, since a leader that is frozen takes all our patience.
    if (!give_up_at && !body && is_put_off(body.error()))
      std::ignore = os::write_all(
          STDERR_FILENO, fmt::format("muster: {}; trying on\n", os::printable(body.error().message)));
    if (!give_up_at) give_up_at = now + 30s;
    if (body || is_about_a_peer || !worth_retrying(body.error()) || now > give_up_at) return body;
    std::this_thread::sleep_for(pause);
  }
}

Result<api::Job> Client::submit(const JobSpec& spec) {
  Result<api::Job> job =
      call<api::Job>("POST", "/v1/jobs", body_of(spec), {{"Idempotency-Key", protocol::new_retry_key()}});
  if (!job && worth_retrying(job.error()) && !job.error().hint.contains("muster clusters") &&
      !is_put_off(job.error())) {
    job.error().hint =
        "the job may have been accepted all the same, so look at `muster jobs` before submitting it again";
  }
  return job;
}

Result<std::vector<api::Job>> Client::jobs(api::JobQuery query) {
  query.limit = limits::kPage;
  std::vector<api::Job> all;
  while (true) {
    Result<api::JobPage> page = call<api::JobPage>("GET", "/v1/jobs" + query_of(query));
    MUSTER_TRY(page);
    for (api::Job& job : page->jobs) job.cluster = cluster_;
    std::ranges::move(page->jobs, std::back_inserter(all));
    if (!page->next) return all;
    const Result<JobRef> last = format::parse_job_ref(*page->next);
    MUSTER_TRY(last);
    query.after = last->id;
  }
}

Result<std::vector<api::Node>> Client::nodes() {
  std::vector<api::Node> all;
  for (api::NodeQuery query;;) {
    Result<api::NodePage> page = call<api::NodePage>("GET", "/v1/nodes" + query_of(query));
    MUSTER_TRY(page);
    std::ranges::move(page->nodes, std::back_inserter(all));
    if (!page->next) return all;
    query.after = *page->next;
  }
}

std::string query_string(std::string_view json) {
  const format::Value record = format::parse_json(json).value_or(format::Value{});
  std::string query;
  for (const format::Value& member : record.items) {
    std::vector<std::string> parts;
    parts.reserve(member.items.size());
    for (const format::Value& item : member.items) parts.push_back(net::url_encode(item.text));
    query += fmt::format("{}{}={}", query.empty() ? '?' : '&', member.key,
                         parts.empty() ? net::url_encode(member.text) : joined(parts, ","));
  }
  return query;
}

}  // namespace muster::client
