#include "net/seats.h"

namespace muster::net {

Seat Seats::take(const std::string& peer) const {
  if (taken_->total >= in_all_) return nullptr;
  const auto own = taken_->by_peer.try_emplace(peer).first;
  if (own->second >= for_each_) return nullptr;
  ++own->second;
  ++taken_->total;
  return {taken_.get(), [taken = taken_, own](const void*) {
            --taken->total;
            if (--own->second == 0) taken->by_peer.erase(own);
          }};
}

}  // namespace muster::net
