#pragma once

#include <set>

#include "os/clock.h"
#include "os/log.h"
#include "protocol/channel.h"
#include "protocol/tunnels.h"
#include "server/agents.h"

namespace muster::server {

// One connection, for the files that each have a part of Agents.
struct Agents::Session {
  Session(Agents& agents, net::StreamPtr stream)
      : channel(
            agents.loop_, std::move(stream),
            {.on_message = [&agents, this](protocol::Message got) { agents.receive(*this, std::move(got)); },
             .on_lost =
                 [&agents, this](const std::string& why) {
                   if (!node.empty())
                     os::log("node {node} is down: {why}", fmt::arg("node", node), fmt::arg("why", why));
                   agents.close(*this);
                 }}) {}

  protocol::Channel channel;
  protocol::Tunnels tunnels{channel};
  std::int64_t number = 0;
  std::string node;
  Pass pass;
  std::string care;  // As it was last sent.
  std::optional<Uid> only_user;
  std::vector<GpuReading> readings;
  Instant read_at = os::now();
  std::map<std::int64_t, OnChunk> reads;
  std::map<std::int64_t, OnPort> ports;  // That are being opened.
  std::set<TaskId> preparing;            // Their secrets are being fetched.
};

}  // namespace muster::server
