#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

namespace muster::net {

// Held for as long as any copy of it lives.
using Seat = std::shared_ptr<const void>;

// Something scarce, of which no peer may take more than its share.
class Seats {
 public:
  Seats(std::int64_t for_each, std::int64_t in_all) : for_each_(for_each), in_all_(in_all) {}

  // Null if there is none for that peer.
  [[nodiscard]] Seat take(const std::string& peer) const;

 private:
  struct Taken {
    std::map<std::string, std::int64_t> by_peer;
    std::int64_t total = 0;
  };

  std::int64_t for_each_;
  std::int64_t in_all_;
  std::shared_ptr<Taken> taken_ = std::make_shared<Taken>();  // Seats may outlive this.
};

}  // namespace muster::net
