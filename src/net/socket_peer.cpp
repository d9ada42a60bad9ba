#include "net/socket_peer.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <sys/socket.h>

#include <array>
#include <memory>

namespace muster::net {
namespace {

std::string address_text(const sockaddr* address) {
  std::array<char, NI_MAXHOST> buffer{};
  const socklen_t size = address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
  ::getnameinfo(address, size, buffer.data(), buffer.size(), nullptr, 0, NI_NUMERICHOST);
  std::string_view text = buffer.data();
  // As an IPv6 socket shows an IPv4 peer.
  constexpr std::string_view kMapped = "::ffff:";
  if (text.starts_with(kMapped) && text.contains('.')) text.remove_prefix(kMapped.size());
  return std::string(text);
}

}  // namespace

Peer peer_of(int socket) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  Peer peer{.is_private = false};
  if (::getsockname(socket, address, &size) != 0) return peer;

  if (address->sa_family == AF_UNIX) {
    ucred credentials{};
    size = sizeof credentials;
    if (::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0) return peer;
    return {.user = User{.uid = Uid{credentials.uid}, .gid = Gid{credentials.gid}}, .is_private = true};
  }
  peer.local_address = address_text(address);
  size = sizeof storage;
  if (::getpeername(socket, address, &size) == 0) peer.address = address_text(address);
  peer.is_private = is_loopback(peer.address);
  return peer;
}

std::map<std::string, std::string> interface_addresses() {
  std::map<std::string, std::string> addresses;
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) return addresses;
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, ::freeifaddrs);
  for (const int family : {AF_INET, AF_INET6}) {
    for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
      if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != family ||
          (entry->ifa_flags & IFF_UP) == 0)
        continue;
      std::string text = address_text(entry->ifa_addr);
      if (!text.starts_with("fe80:"))
        addresses.emplace(entry->ifa_name, std::move(text));  // Link-local means nothing elsewhere.
    }
  }
  return addresses;
}

bool is_loopback(std::string_view address) {
  return address.starts_with("127.") || address == "::1" || address == "localhost";
}

std::string seat_name(const std::optional<User>& user, const std::string& address) {
  if (user) return std::to_string(std::to_underlying(user->uid));
  return is_loopback(address) ? "loopback" : address;  // Any local user has millions of those.
}

}  // namespace muster::net
