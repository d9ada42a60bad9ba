#include <fmt/core.h>

#include "agent/doctor.h"
#include "agent/membership.h"
#include "format/units.h"
#include "model/text.h"
#include "net/http_client.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/unix_socket.h"
#include "protocol/endpoint.h"
#include "protocol/messages.h"
#include "protocol/refusal.h"

namespace muster::agent {
namespace {

using enum Diagnosis::Verdict;
using Diagnoses = std::vector<Diagnosis>;

constexpr const char* kHowToJoin = "`muster node join-command` on the server prints the command to join with";

Result<net::HttpMessage> get(const net::Endpoint& server, std::string_view path, net::Headers headers = {}) {
  net::Loop loop;
  Result<net::HttpMessage> answer;
  const net::HttpCall call(loop, server,
                           {.method = "GET", .target = std::string(path), .headers = std::move(headers)}, 10s,
                           {.on_done = [&](Result<net::HttpMessage> got) {
                             answer = std::move(got);
                             loop.stop();
                           }});
  loop.run();
  return answer;
}

Diagnosis examine_agent(const std::string& state) {
  if (os::connect_unix(state + std::string(protocol::kSocketName)))
    return {"agent", kOk, "it runs, in " + state};
  return {
      "agent", kWarning, "none runs in " + state,
      "`systemctl enable --now muster-agent` starts it; if it has another folder, name that with --state"};
}

// muster corrects for a node's clock. Jobs that compare their files' times, or check certificates, don't.
void compare_clocks(const net::HttpMessage& answer, Diagnoses& found) {
  constexpr Duration kHarmless = 5s;
  const Result<std::int64_t> theirs =
      format::parse_integer(answer.header(protocol::kTimeHeader), 0, INT64_MAX);
  if (!theirs) return;
  const Duration ahead = os::now() - Instant(Duration(*theirs));
  if (std::chrono::abs(ahead) <= kHarmless) {
    found.push_back({"offset", kOk, "the clock agrees with the server's"});
    return;
  }
  found.push_back({"offset", kWarning,
                   fmt::format("the clock is {} {} the server's", rounded(std::chrono::abs(ahead)),
                               ahead > 0s ? "ahead of" : "behind"),
                   "give both machines the same source of time"});
}

// Without asking for an upgrade, so that a running agent keeps its connection.
Diagnosis examine_credential(const net::Endpoint& server, const Membership& node) {
  net::Headers shown = node.credentials();
  if (node.secret.empty()) shown.erase(shown.begin());
  const Result<net::HttpMessage> answer = get(server, protocol::kAgentPath, std::move(shown));
  if (!answer) return {"credential", kFailed, answer.error().message, "try again"};
  if (answer->status != 401 && answer->status != 403) return {"credential", kOk, "the server accepts it"};
  return {"credential", kFailed, protocol::refusal_in(*answer).message, kHowToJoin};
}

void examine_server(const Membership& node, const std::string& address, Diagnoses& found) {
  const Result<net::Endpoint> server = node.endpoint_at(address);
  if (!server) {
    found.push_back({"server", kFailed, server.error().message, kHowToJoin});
    return;
  }
  const Result<net::HttpMessage> answer = get(*server, "/readyz");
  if (!answer && answer.error().code == ErrorCode::kUnauthenticated) {
    found.push_back({"certificate", kFailed, fmt::format("at {}, {}", address, answer.error().message),
                     fmt::format("if that is the right server, its key is new; {}", kHowToJoin)});
  } else if (!answer) {
    found.push_back({"server", kFailed, fmt::format("cannot reach {}: {}", address, answer.error().message),
                     "check the address, that the server runs, and that no firewall closes its port"});
  } else if (answer->status != 200) {
    found.push_back({"server", kFailed, protocol::refusal_in(*answer).message, "see `muster status` there"});
  } else {
    found.push_back({"server", kOk, address + " answers, and leads"});
    if (!server->pin.empty()) found.push_back({"certificate", kOk, "the server has the key that is pinned"});
    compare_clocks(*answer, found);
    found.push_back(examine_credential(*server, node));
  }
}

}  // namespace

std::vector<Diagnosis> examine_link(const std::string& state, const Destination& given) {
  Diagnoses found{examine_agent(state)};
  Result<Membership> node = Membership::peek(state);
  if (!node) {
    found.push_back({"credential", kFailed, node.error().message,
                     node.error().hint.empty() ? "run this as the agent's user" : node.error().hint});
    return found;
  }
  if (const Result<> taken = given.token.empty() ? Result<>() : node->take_token(given.token); !taken) {
    found.push_back({"credential", kFailed, taken.error().message, kHowToJoin});
    return found;
  }
  if (!given.token.empty()) node->secret.clear();  // Or the server would go by that.
  std::string address = given.server.empty() ? node->server : given.server;
  if (given.server.empty() && !node->other_servers.empty() && !address.starts_with("unix:"))
    address += "," + node->other_servers;
  if (address.empty()) {
    found.push_back({"server", kWarning, "this machine has joined no cluster",
                     fmt::format("{}; give this command its --server and --token to try them", kHowToJoin)});
  } else {
    examine_server(*node, address, found);
  }
  return found;
}

}  // namespace muster::agent
