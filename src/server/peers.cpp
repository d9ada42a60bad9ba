#include "server/peers.h"

#include <fmt/core.h>

#include "model/text.h"
#include "os/log.h"
#include "protocol/endpoint.h"
#include "protocol/refusal.h"

namespace muster::server {
namespace {

constexpr Duration kProbeEvery = 2s;
constexpr std::size_t kMostFlights = 1024;
// A reader of output that falls further behind is cut off, and resumes at its offset.
constexpr std::size_t kLongestBacklog = std::size_t{16} << 20;

Error as_said_by(const std::string& peer, Error error) {
  // Our own user would take that for the end of their session here.
  if (error.code == ErrorCode::kUnauthenticated) {
    error.code = ErrorCode::kForbidden;
    error.hint = fmt::format("an administrator must put a new token of {}'s under `federation.peers`", peer);
  }
  error.message = fmt::format("cluster {}: {}", peer, error.message);
  return error;
}

net::Headers passed_on(const net::HttpMessage& message) {
  net::Headers headers;
  for (const char* name : {"Content-Type", "Muster-Output-Offset", "Cache-Control"}) {
    if (const std::string_view value = message.header(name); !value.empty())
      headers.emplace_back(name, value);
  }
  return headers;
}

// A peer must not be able to put a page into the console's origin.
net::Headers harmless(net::Headers headers) {
  headers.insert(headers.end(), {{"X-Content-Type-Options", "nosniff"},
                                 {"Content-Security-Policy", "sandbox; default-src 'none'"}});
  return headers;
}

}  // namespace

Result<> Peers::check_known(const std::string& peer) const {
  if (federation().find_peer(peer) != nullptr) return {};
  std::vector<std::string> names(federation().peers.size());
  std::ranges::transform(federation().peers, names.begin(), &PeerCluster::name);
  return fail(
      ErrorCode::kNotFound, "there is no cluster " + in_quotes(peer),
      names.empty() ? "this one has no peers; they are listed under `federation`" : suggest(peer, names));
}

void Peers::ask(const std::string& peer, const std::string& user, net::HttpMessage request, IfAway if_away,
                Done done) {
  const auto flight = flights_.emplace(flights_.end(), loop_);
  flight->done = std::move(done);
  Result<> worth_it = check_known(peer);
  if (worth_it && if_away == IfAway::kGiveUp && outages_.contains(peer))
    worth_it = std::unexpected(outages_.at(peer).why);
  if (worth_it) {
    launch(flight, peer, user, std::move(request), nullptr);
    return;
  }
  flight->deadline.after(0s, [this, flight, why = worth_it.error()] {
    Done then = std::move(flight->done);
    flights_.erase(flight);
    then({.body = std::unexpected(why)});
  });
}

Result<> Peers::relay(const std::string& peer, const std::string& user, const net::ExchangePtr& exchange,
                      std::function<void(const Error&)> refuse, std::function<bool()> may_go_on) {
  MUSTER_TRY(check_known(peer));
  if (outages_.contains(peer)) return std::unexpected(outages_.at(peer).why);
  if (flights_.size() >= kMostFlights)
    return fail(ErrorCode::kUnavailable, "too many requests to peers are under way");
  const auto flight = flights_.emplace(flights_.end(), loop_);
  const auto is_open = std::make_shared<bool>(true);
  const auto has_begun = std::make_shared<bool>(false);
  flight->done = [exchange, is_open, has_begun, refuse = std::move(refuse)](const Answer& answer) {
    *is_open = false;
    if (*has_begun) {
      answer.body ? exchange->end_stream() : exchange->abort();
    } else if (answer.body) {
      exchange->respond(201, *answer.body, harmless({{"Content-Type", "application/json"}}));
    } else {
      refuse(answer.body.error());
    }
  };
  // Later, since it may be called from within the flight's own callback.
  const auto drop = [this, flight, is_open] {
    if (*is_open)
      flight->deadline.after(0s, [this, flight, is_open] {
        *is_open = false;
        flights_.erase(flight);
      });
  };
  const auto on_piece = [flight, exchange, has_begun, drop,
                         may_go_on = std::move(may_go_on)](const net::HttpMessage& piece) {
    if (!std::exchange(*has_begun, true)) {
      flight->is_streaming = true;
      flight->deadline.cancel();
      exchange->begin_stream(harmless(passed_on(piece)));
      exchange->on_hang_up(drop);
    }
    if (may_go_on() && exchange->backlog() <= kLongestBacklog) {
      if (!piece.body.empty()) exchange->send(piece.body);
      return;
    }
    exchange->abort();
    drop();
  };
  const net::HttpMessage& asked = exchange->request();
  launch(flight, peer, user,
         {.method = asked.method, .target = asked.target, .headers = passed_on(asked), .body = asked.body},
         on_piece);
  return {};
}

void Peers::launch(Flights::iterator flight, const std::string& peer, const std::string& user,
                   net::HttpMessage request, std::function<void(const net::HttpMessage&)> on_piece) {
  const PeerCluster& cluster = *federation().find_peer(peer);
  const Result<net::Endpoint> endpoint = protocol::parse_endpoint(cluster.server, cluster.token);
  const Error silence{.code = ErrorCode::kUnavailable,
                      .message = "it gave no answer within " + to_text(federation().timeout)};
  flight->deadline.after(endpoint ? federation().timeout : 0s,
                         [this, flight, peer, why = endpoint ? silence : endpoint.error()] {
                           land(flight, peer, std::unexpected(why));
                         });
  if (!endpoint) return;
  request.headers.emplace_back("Authorization", "Bearer " + cluster.token);
  request.headers.emplace_back(protocol::kForUserHeader, user);
  flight->call.emplace(loop_, *endpoint, request, 0s,
                       net::HttpCall::Handlers{.on_piece = std::move(on_piece),
                                               .on_done = std::bind_front(&Peers::land, this, flight, peer)});
}

void Peers::land(Flights::iterator flight, const std::string& peer, Result<net::HttpMessage> answer) {
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): it may be the flight's, which is erased.
  const std::string name = peer;
  const bool was_connected = flight->call && flight->call->connected();
  const bool was_streaming = flight->is_streaming;
  Done done = std::move(flight->done);
  flights_.erase(flight);
  if (!answer) {
    const Error why{.code = ErrorCode::kUnavailable,
                    .message = fmt::format("cluster {} can't be reached: {}", name, answer.error().message)};
    if (!was_streaming) note_outage(name, why);
    done({.body = std::unexpected(why), .may_have_acted = was_connected});
    return;
  }
  if (outages_.erase(name) > 0) os::log("cluster {} answers again", name);
  if (answer->status / 100 == 2) {
    done({.body = std::move(answer->body)});
  } else {
    // A server that stands down does not know what became of its last commit.
    done({.body = std::unexpected(as_said_by(name, protocol::refusal_in(*answer))),
          .may_have_acted = answer->status >= 500});
  }
}

void Peers::note_outage(const std::string& peer, const Error& why) {
  const auto [outage, is_new] = outages_.try_emplace(peer, loop_);
  if (is_new) os::warn("{}", why.message);
  outage->second.why = why;
  outage->second.probe.after(kProbeEvery, [this, peer] {
    ask(peer, "", {.method = "GET", .target = "/healthz"}, IfAway::kTry, [this, peer](const Answer&) {
      if (!check_known(peer)) outages_.erase(peer);
    });
  });
}

}  // namespace muster::server
