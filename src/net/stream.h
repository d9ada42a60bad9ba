#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "model/error.h"
#include "model/ids.h"
#include "net/keyring.h"
#include "net/loop.h"
#include "net/trust.h"

namespace muster::net {

// What the transport itself knows of the other end.
struct Peer {
  std::optional<User> user;   // On a Unix socket, from the kernel; without a name.
  std::string address;        // On TCP.
  std::string local_address;  // Likewise.
  bool is_private = true;     // Encrypted, or never leaves this machine.
};

// Bytes in order, over a Unix socket, TCP or TLS. A pending read or write keeps it alive.
class Stream {
 public:
  virtual ~Stream() = default;

  // Calls back once, with no bytes if the stream has ended. One read at a time.
  virtual void read(std::move_only_function<void(std::string_view)> on_bytes) = 0;

  // Queues the bytes. `sent` runs when the kernel has them; if the stream breaks first, never.
  virtual void write(std::string_view bytes, Callback sent = nullptr) = 0;
  [[nodiscard]] virtual std::size_t backlog() const = 0;

  // At once. No callback runs afterwards.
  virtual void close() = 0;

  // Once what is queued has been sent.
  virtual void finish() = 0;

  [[nodiscard]] virtual const Peer& peer() const = 0;

  // It no longer counts against its listener's limits, since something else bounds such connections.
  virtual void leave_seat() = 0;
};

using StreamPtr = std::shared_ptr<Stream>;

// Takes over a connected Unix socket.
[[nodiscard]] StreamPtr adopt(Loop& loop, os::Fd socket);

struct Endpoint {
  std::string unix_path;  // If empty, the rest counts.
  std::string host;
  std::uint16_t port = 0;
  std::string pin;  // Of the server's key. Without one there is no TLS, and only loopback is dialled.
  std::vector<Endpoint> others;        // Where the same server may be instead.
  std::shared_ptr<const Trust> trust;  // Instead of a pin, for a server that is not muster's.
};

// To that address alone. A server with another key is refused, as kUnauthenticated, before a byte is sent to
// it.
void connect(Loop& loop, const Endpoint& endpoint, std::move_only_function<void(Result<StreamPtr>)> done);

// Accepts for as long as it lives. No user or address gets more than a quarter of our descriptors, and no
// listener more than three quarters, but for root's and our own user's.
class Listener {
 public:
  using OnStream = std::function<void(StreamPtr)>;

  // Anyone on this machine may connect, and is known by their credentials.
  [[nodiscard]] static Result<Listener> on_unix(Loop& loop, const std::string& path, OnStream on_stream);

  // Serves TLS and plain text alike; Peer::is_private tells which may be trusted. No host means all. Without
  // a keyring there is only plain text, and either side may speak first.
  [[nodiscard]] static Result<Listener> on_tcp(Loop& loop, const std::string& host, std::uint16_t port,
                                               std::shared_ptr<const Keyring> keyring, OnStream on_stream);

  [[nodiscard]] std::uint16_t port() const;

 private:
  struct State;
  explicit Listener(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace muster::net
