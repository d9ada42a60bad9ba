#pragma once

#include <map>
#include <string>

#include "net/stream.h"

namespace muster::net {

// Asks the kernel about the other end of a connected socket.
[[nodiscard]] Peer peer_of(int socket);

// An address for each of this machine's interfaces that is up and has one; IPv4 where there is a choice.
[[nodiscard]] std::map<std::string, std::string> interface_addresses();

[[nodiscard]] bool is_loopback(std::string_view address);

// Under which a peer's share of something scarce is counted.
[[nodiscard]] std::string seat_name(const std::optional<User>& user, const std::string& address);

}  // namespace muster::net
