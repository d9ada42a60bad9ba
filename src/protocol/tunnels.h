#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "net/stream.h"
#include "protocol/channel.h"

namespace muster::protocol {

// Carries streams over a channel; the server and the agent each hold one end. A tunnel has one piece of
// data under way in each direction, so a stalled one neither grows a buffer nor holds up the others.
class Tunnels {
 public:
  // The channel must outlive this. Destroying this closes every stream.
  explicit Tunnels(Channel& channel) : channel_(channel) {}
  Tunnels(const Tunnels&) = delete;
  Tunnels& operator=(const Tunnels&) = delete;
  ~Tunnels();

  void attach(std::int64_t tunnel, net::StreamPtr stream);
  void receive(const TunnelData& data);
  void receive(const TunnelReady& ready);

 private:
  struct End {
    net::StreamPtr stream;
    bool reading = false;
  };

  void read(std::int64_t tunnel);

  Channel& channel_;
  std::map<std::int64_t, End> ends_;
  std::shared_ptr<void> alive_ = std::make_shared<bool>();  // A finishing stream may call back after us.
};

}  // namespace muster::protocol
