#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>
#include <utility>

#include "model/error.h"
#include "os/fd.h"

// Paths may be of any length, though the kernel's own limit for a socket's address is 107 bytes.
namespace muster::os {

// Replaces a socket that was left at the path.
[[nodiscard]] Result<Fd> listen_unix(const std::string& path, mode_t mode);
[[nodiscard]] Result<Fd> connect_unix(const std::string& path);
[[nodiscard]] Result<std::pair<Fd, Fd>> socket_pair();

// One message on a SOCK_SEQPACKET socket, with a descriptor or none.
void send_packet(const Fd& socket, std::span<const std::byte> bytes, const Fd& passed);
// Nothing unless a message of just that size was there.
[[nodiscard]] std::optional<Fd> receive_packet(const Fd& socket, std::span<std::byte> bytes);

}  // namespace muster::os
