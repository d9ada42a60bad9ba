#include "protocol/tunnels.h"

#include <utility>

namespace muster::protocol {

Tunnels::~Tunnels() {
  for (const auto& [tunnel, end] : ends_) end.stream->close();
}

void Tunnels::attach(std::int64_t tunnel, net::StreamPtr stream) {
  if (ends_.emplace(tunnel, End{.stream = std::move(stream)}).second) read(tunnel);
}

void Tunnels::receive(const TunnelData& data) {
  const auto end = ends_.find(data.tunnel);
  if (end == ends_.end()) return;
  if (data.bytes.empty()) {
    end->second.stream->finish();
    ends_.erase(end);
    return;
  }
  end->second.stream->write(data.bytes, [this, alive = std::weak_ptr(alive_), tunnel = data.tunnel] {
    if (!alive.expired()) channel_.send(TunnelReady{.tunnel = tunnel});
  });
}

void Tunnels::receive(const TunnelReady& ready) { read(ready.tunnel); }

void Tunnels::read(std::int64_t tunnel) {
  const auto end = ends_.find(tunnel);
  if (end == ends_.end() || std::exchange(end->second.reading, true)) return;
  end->second.stream->read([this, alive = std::weak_ptr(alive_), tunnel](std::string_view bytes) {
    if (alive.expired() || !ends_.contains(tunnel)) return;
    ends_.at(tunnel).reading = false;
    channel_.send(TunnelData{.tunnel = tunnel, .bytes = std::string(bytes)});
    if (bytes.empty()) ends_.extract(tunnel).mapped().stream->close();
  });
}

}  // namespace muster::protocol
