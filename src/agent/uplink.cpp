#include "agent/uplink.h"

#include <algorithm>
#include <random>

#include "format/api_cluster.h"
#include "net/http_server.h"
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

struct Uplink::Link {
  Link(Uplink& uplink, net::StreamPtr stream, std::string_view early)
      : channel(uplink.loop_, std::move(stream),
                {.on_message = [&uplink](protocol::Message got) { uplink.receive(std::move(got)); },
                 .on_lost =
                     [&uplink](const std::string& why) {
                       uplink.drop({.code = ErrorCode::kUnavailable, .message = why});
                     }},
                early) {}

  protocol::Channel channel;
  protocol::Tunnels tunnels{channel};
};

Uplink::Uplink(net::Loop& loop, net::Endpoint server, std::string token, Hooks hooks)
    : loop_(loop),
      server_(std::move(server)),
      token_(std::move(token)),
      hooks_(std::move(hooks)),
      redial_(loop) {}

Uplink::~Uplink() = default;

void Uplink::dial() {
  net::HttpMessage request{
      .method = "GET",
      .target = std::string(protocol::kAgentPath),
      .headers = {{"Connection", "Upgrade"}, {"Upgrade", std::string(protocol::kUpgrade)}}};
  if (!token_.empty()) request.headers.emplace_back("Authorization", "Bearer " + token_);
  net::HttpCall::Handlers handlers{
      .on_upgrade = [this](net::StreamPtr stream,
                           const std::string& rest) { connected(std::move(stream), rest); },
      .on_done =
          [this](const Result<net::HttpMessage>& answer) {
            drop(answer ? protocol::refusal_in(*answer) : answer.error());
          }};
  dialling_.emplace(loop_, server_, request, 10s, std::move(handlers));
}

void Uplink::connected(net::StreamPtr stream, std::string_view early) {
  link_ = std::make_unique<Link>(*this, std::move(stream), early);
  link_->channel.expect_heartbeats();
  hooks_.on_connected(link_->channel.peer());
}

void Uplink::receive(protocol::Message message) {
  std::visit(protocol::Overloaded{[&](protocol::Refusal& refusal) { drop(refusal.error); },
                                  [&](protocol::TunnelData& data) { link_->tunnels.receive(data); },
                                  [&](protocol::TunnelReady& ready) { link_->tunnels.receive(ready); },
                                  [&](auto&) { hooks_.on_message(std::move(message)); }},
             message);
}

void Uplink::drop(const Error& why) {
  link_.reset();
  // Spread out, so that thousands of agents don't all return in one instant.
  std::random_device random;
  redial_.after(pause_ / 2 + Duration(random() % (pause_ / 2).count()), [this] { dial(); });
  pause_ = std::min<Duration>(pause_ * 2, 2s);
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
