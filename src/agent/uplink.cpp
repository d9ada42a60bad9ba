#include "agent/uplink.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "format/api_cluster.h"
#include "net/http_server.h"
#include "os/random.h"
#include "os/users.h"
#include "protocol/refusal.h"

namespace muster::agent {
namespace {

void refuse_for_want_of_server(const net::ExchangePtr& exchange) {
  const api::Failure failure{.error = {.code = ErrorCode::kUnavailable,
                                       .message = "this node's agent is not connected to the server",
                                       .hint = "its log says why"}};
  exchange->respond(503, format::to_json(failure, format::JsonWriter::Style::kPublic),
                    {{"Content-Type", "application/json"}});
}

}  // namespace

struct Uplink::Dialler {
  Dialler(net::Loop& loop, net::Endpoint where) : endpoint(std::move(where)), redial(loop) {}

  net::Endpoint endpoint;
  std::optional<net::HttpCall> call;
  Duration pause = kShortestPause;
  net::Timer redial;
};

struct Uplink::Link {
  Link(Uplink& uplink, Dialler& dialled, net::StreamPtr stream, std::string_view early)
      : server(dialled),
        channel(uplink.loop_, std::move(stream),
                {.on_message = [&uplink](protocol::Message got) { uplink.receive(std::move(got)); },
                 .on_lost =
                     [&uplink](const std::string& why) {
                       uplink.drop({.code = ErrorCode::kUnavailable, .message = why});
                     }},
                early) {}

  Dialler& server;
  protocol::Channel channel;
  protocol::Tunnels tunnels{channel};
  std::shared_ptr<void> alive = std::make_shared<bool>();
};

Uplink::Uplink(net::Loop& loop, const net::Endpoint& servers, net::Headers credentials, Hooks hooks)
    : loop_(loop), credentials_(std::move(credentials)), hooks_(std::move(hooks)), doubt_(loop) {
  add(servers);
}

Uplink::~Uplink() = default;

void Uplink::add(const net::Endpoint& servers) {
  const auto is_it = [&](const auto& known) {
    return known->endpoint.host == servers.host && known->endpoint.port == servers.port;
  };
  if (std::ranges::none_of(servers_, is_it))
    servers_.emplace_back(std::make_unique<Dialler>(loop_, servers))->endpoint.others.clear();
  for (const net::Endpoint& other : servers.others) add(other);
}

void Uplink::use(net::Headers credentials, const std::string& pin) {
  credentials_ = std::move(credentials);
  for (const auto& server : servers_) {
    if (!pin.empty() && !server->endpoint.pin.empty()) server->endpoint.pin = pin;
  }
}

void Uplink::dial() {
  for (const auto& server : servers_) {
    if (!link_ || server.get() != &link_->server) dial(*server);
  }
}

void Uplink::dial(Dialler& server) {
  net::HttpMessage request{
      .method = "GET",
      .target = std::string(protocol::kAgentPath),
      .headers = {{"Connection", "Upgrade"}, {"Upgrade", std::string(protocol::kUpgrade)}}};
  request.headers.insert(request.headers.end(), credentials_.begin(), credentials_.end());
  net::HttpCall::Handlers handlers{
      .on_upgrade = [this, &server](net::StreamPtr stream,
                                    const std::string& rest) { connected(server, std::move(stream), rest); },
      .on_done =
          [this, &server](const Result<net::HttpMessage>& answer) {
            failed(server, answer ? protocol::refusal_in(*answer) : answer.error());
          }};
  server.redial.cancel();
  server.call.emplace(loop_, server.endpoint, request, 10s, std::move(handlers));
}

// Spread out, so that thousands of agents don't all return in one instant.
void Uplink::dial_later(Dialler& server) {
  const Duration half = server.pause / 2;
  server.redial.after(half + Duration(os::random_below(half.count())), [this, &server] { dial(server); });
  server.pause = std::min<Duration>(server.pause * 2, 2s);
}

void Uplink::failed(Dialler& server, const Error& why) {
  dial_later(server);
  if (!link_) hooks_.on_down(why);
}

void Uplink::stop_dialling() {
  awaits_answer_ = false;
  doubt_.cancel();
  for (const auto& server : servers_) {
    server->redial.cancel();
    if (server.get() != &link_->server) server->call.reset();
  }
}

void Uplink::connected(Dialler& server, net::StreamPtr stream, std::string_view early) {
  if (std::exchange(link_, nullptr))
    hooks_.on_down({.code = ErrorCode::kUnavailable, .message = "another server has taken the lead"});
  link_ = std::make_unique<Link>(*this, server, std::move(stream), early);
  stop_dialling();
  link_->channel.expect_heartbeats();
  hooks_.on_connected(link_->channel.peer());
}

void Uplink::settle() {
  for (const auto& server : servers_) server->pause = kShortestPause;
}

void Uplink::beat(protocol::Heartbeat heartbeat) {
  constexpr Duration kSlowAnswer = 2s;
  send(std::move(heartbeat));
  if (link_ && servers_.size() > 1 && !std::exchange(awaits_answer_, true))
    doubt_.after(kSlowAnswer, [this] { dial(); });
}

void Uplink::receive(protocol::Message message) {
  if (awaits_answer_) stop_dialling();
  std::visit(protocol::Overloaded{[&](protocol::Refusal& refusal) { drop(refusal.error); },
                                  [&](protocol::TunnelData& data) { link_->tunnels.receive(data); },
                                  [&](protocol::TunnelReady& ready) { link_->tunnels.receive(ready); },
                                  [&](auto&) { hooks_.on_message(std::move(message)); }},
             message);
}

void Uplink::drop(const Error& why) {
  stop_dialling();
  link_.reset();
  for (const auto& server : servers_) dial_later(*server);
  hooks_.on_down(why);
}

void Uplink::send(const protocol::Message& message) {
  if (link_) link_->channel.send(message);
}

void Uplink::join(std::int64_t tunnel, Result<os::Fd> connection) {
  if (!connection) {
    link_->channel.send(protocol::TunnelData{.tunnel = tunnel});
    return;
  }
  link_->tunnels.attach(tunnel, net::adopt(loop_, std::move(*connection)));
}

void Uplink::open_port(const protocol::OpenPort& wanted, bool by_ipv6) {
  const net::Endpoint port{.host = by_ipv6 ? "::1" : "127.0.0.1",
                           .port = static_cast<std::uint16_t>(wanted.port)};
  net::connect(loop_, port,
               [this, wanted, by_ipv6, alive = std::weak_ptr(link_->alive)](Result<net::StreamPtr> stream) {
                 if (alive.expired()) return;
                 if (stream) {
                   send(protocol::PortOpened{.tunnel = wanted.tunnel});
                   link_->tunnels.attach(wanted.tunnel, std::move(*stream));
                 } else if (!by_ipv6) {
                   open_port(wanted, true);
                 } else {
                   const Error error{.code = ErrorCode::kConflict,
                                     .message = fmt::format("nothing listens on port {}", wanted.port),
                                     .hint = "it must listen on loopback, or on all addresses"};
                   send(protocol::PortOpened{.tunnel = wanted.tunnel, .error = error});
                 }
               });
}

void Uplink::carry(net::StreamPtr local) {
  std::optional<User> user = local->peer().user;
  if (!link_ || !user) {
    net::HttpService service{
        .handle = refuse_for_want_of_server,
        .refuse = [](const auto& exchange, const Error&) { refuse_for_want_of_server(exchange); }};
    net::serve_http(loop_, std::move(local), std::make_shared<const net::HttpService>(std::move(service)));
    return;
  }
  link_->channel.send(protocol::TunnelOpen{.tunnel = ++last_tunnel_, .user = *user});
  link_->tunnels.attach(last_tunnel_, std::move(local));
}

}  // namespace muster::agent
