#include "os/unix_socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "os/files.h"

namespace muster::os {
namespace {

// Makes a socket, and binds or connects it to the path.
Result<Fd> attach(const std::string& path, int (*call)(int, const sockaddr*, socklen_t),
                  std::string_view action) {
  sockaddr_un address{.sun_family = AF_UNIX};
  std::string reachable = path;
  Fd folder;
  if (path.size() >= sizeof address.sun_path) {
    folder = Fd(::open(parent_of(path).c_str(), O_PATH | O_CLOEXEC));
    if (!folder) return cannot(action, path);
    reachable = folder.path() + "/" + path.substr(path.rfind('/') + 1);
  }
  if (reachable.size() >= sizeof address.sun_path) return cannot(action, path, ENAMETOOLONG);
  reachable.copy(address.sun_path, reachable.size());
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!socket || call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    return cannot(action, path);
  }
  return socket;
}

}  // namespace

Result<Fd> listen_unix(const std::string& path, mode_t mode) {
  ::unlink(path.c_str());
  Result<Fd> socket = attach(path, ::bind, "listen on");
  MUSTER_TRY(socket);
  if (::chmod(path.c_str(), mode) != 0 || ::listen(socket->get(), SOMAXCONN) != 0)
    return cannot("listen on", path);
  return socket;
}

Result<Fd> connect_unix(const std::string& path) { return attach(path, ::connect, "connect to"); }

Result<std::pair<Fd, Fd>> socket_pair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return cannot("make a socket pair");
  return std::pair(Fd(ends[0]), Fd(ends[1]));
}

void send_packet(const Fd& socket, std::span<const std::byte> bytes, const Fd& passed) {
  iovec content{.iov_base = const_cast<std::byte*>(bytes.data()), .iov_len = bytes.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{.msg_iov = &content, .msg_iovlen = 1};
  if (const int fd = passed.get(); passed) {
    message.msg_control = control.data();
    message.msg_controllen = control.size();
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_len = CMSG_LEN(sizeof fd);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(header), &fd, sizeof fd);
  }
  ::sendmsg(socket.get(), &message, MSG_NOSIGNAL);
}

std::optional<Fd> receive_packet(const Fd& socket, std::span<std::byte> bytes) {
  iovec content{.iov_base = bytes.data(), .iov_len = bytes.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{
      .msg_iov = &content, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
  if (::recvmsg(socket.get(), &message, MSG_CMSG_CLOEXEC) != std::ssize(bytes)) return std::nullopt;
  int fd = -1;
  if (const cmsghdr* header = CMSG_FIRSTHDR(&message)) std::memcpy(&fd, CMSG_DATA(header), sizeof fd);
  return Fd(fd);
}

}  // namespace muster::os
