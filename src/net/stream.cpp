// The only file that includes Asio's sockets and TLS.
#include "net/stream.h"

#include <fmt/core.h>
#include <netinet/tcp.h>

#include "net/openssl.h"
// After that, so that Asio calls OpenSSL in the same way.
#include <boost/asio/basic_socket_acceptor.hpp>
#include <boost/asio/connect.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/write.hpp>
#include <utility>
#include <vector>

#include "net/seats.h"
#include "net/socket_peer.h"
#include "os/unix_socket.h"
#include "os/users.h"

namespace muster::net {
namespace {

namespace asio = boost::asio;
using Code = boost::system::error_code;
using Protocol = asio::generic::stream_protocol;
using Socket = Protocol::socket;
using TlsSocket = asio::ssl::stream<Socket>;

constexpr Duration kSetUpTime = 10s;

template <class Transport>
class SocketStream final : public Stream, public std::enable_shared_from_this<SocketStream<Transport>> {
 public:
  SocketStream(Transport transport, Seat seat)
      : seat_(std::move(seat)), transport_(std::move(transport)), peer_(peer_of(socket().native_handle())) {
    if (!peer_.user) {
      const int on = 1;
      ::setsockopt(socket().native_handle(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    }
    peer_.is_private |= std::is_same_v<Transport, TlsSocket>;
  }

  void read(std::move_only_function<void(std::string_view)> on_bytes) override {
    if (closed_) return;
    if (full_reads_ >= kFullReadsToGrow && inbox_.size() < kLargestRead) inbox_.resize(inbox_.size() * 4);
    transport_.async_read_some(asio::buffer(inbox_),
                               [self = this->shared_from_this(), on_bytes = std::move(on_bytes)](
                                   Code code, std::size_t count) mutable {
                                 self->full_reads_ = count == self->inbox_.size() ? self->full_reads_ + 1 : 0;
                                 if (!self->closed_) on_bytes({self->inbox_.data(), code ? 0 : count});
                               });
  }

  void write(std::string_view bytes, Callback sent) override {
    if (closed_ || broken_) return;
    queued_ += bytes;
    if (sent) waiting_.push_back(std::move(sent));
    if (!writing_) flush();
  }

  [[nodiscard]] std::size_t backlog() const override { return queued_.size() + in_flight_.size(); }

  void close() override {
    closed_ = true;
    Code ignored;
    std::ignore = socket().close(ignored);
    std::ignore = std::exchange(waiting_, {});
  }

  void finish() override {
    finishing_ = true;
    if (!writing_) close();
  }

  [[nodiscard]] const Peer& peer() const override { return peer_; }
  void leave_seat() override { seat_.reset(); }

 private:
  // The buffer starts small, since a server holds thousands of streams that say little.
  static constexpr std::size_t kLargestRead = std::size_t{64} << 10;
  static constexpr std::size_t kFullReadsToGrow = 6;  // In a row. An agent's greeting takes fewer.

  auto& socket() { return transport_.lowest_layer(); }

  // Whatever is queued during one write leaves together in the next.
  void flush() {
    writing_ = true;
    in_flight_ = std::exchange(queued_, {});
    asio::async_write(transport_, asio::buffer(in_flight_),
                      [self = this->shared_from_this(), sent = std::exchange(waiting_, {})](
                          Code code, std::size_t) mutable { self->flushed(code, sent); });
  }

  void flushed(Code code, std::vector<Callback>& sent) {
    in_flight_ = std::string();
    broken_ = code.failed();  // The reader finds out by itself, after whatever the peer said last.
    for (Callback& callback : sent) {
      if (!closed_ && !broken_) callback();
    }
    writing_ = false;
    if (closed_ || broken_) {
      std::ignore = std::exchange(waiting_, {});
    } else if (!queued_.empty() || !waiting_.empty()) {
      flush();
    }
    if (finishing_ && !writing_) close();
  }

  Seat seat_;
  Transport transport_;
  Peer peer_;
  std::vector<char> inbox_ = std::vector<char>(1024);
  std::string queued_;
  std::string in_flight_;
  std::vector<Callback> waiting_;
  std::size_t full_reads_ = 0;
  bool writing_ = false;
  bool finishing_ = false;
  bool broken_ = false;
  bool closed_ = false;
};

template <class Transport>
StreamPtr stream_over(Transport transport, Seat seat = nullptr) {
  return std::make_shared<SocketStream<Transport>>(std::move(transport), std::move(seat));
}

asio::ssl::context tls_context() {
  asio::ssl::context context(asio::ssl::context::tls);
  SSL_CTX_set_min_proto_version(context.native_handle(), TLS1_2_VERSION);
  SSL_CTX_set_num_tickets(context.native_handle(), 0);
  return context;
}

struct ServerTls {
  std::shared_ptr<const Keyring> keyring;
  asio::ssl::context context = tls_context();
};

// A TCP connection on its way to being a Stream, in bounded time.
class SetUp : public std::enable_shared_from_this<SetUp> {
 public:
  using Done = std::move_only_function<void(Result<StreamPtr>)>;

  SetUp(Loop& loop, Socket socket, Done done)
      : resolver_(loop.context()), socket_(std::move(socket)), deadline_(loop), done_(std::move(done)) {
    deadline_.after(kSetUpTime, [this] {
      Code ignored;
      resolver_.cancel();
      std::ignore = (tls_ ? tls_->next_layer() : socket_).close(ignored);
    });
  }

  void dial(const Endpoint& endpoint) {
    pin_ = endpoint.pin;
    trust_ = endpoint.trust;
    resolver_.async_resolve(
        endpoint.host, std::to_string(endpoint.port), asio::ip::resolver_base::numeric_service,
        [self = shared_from_this()](Code code, const asio::ip::tcp::resolver::results_type& found) {
          if (code) {
            self->failed(code);
          } else {
            self->try_addresses(found);
          }
        });
  }

  // A TLS client's first byte is 22, which starts no HTTP request.
  void answer(std::shared_ptr<ServerTls> tls, Seat seat) {
    server_ = std::move(tls);
    seat_ = std::move(seat);
    socket_.async_receive(asio::buffer(&first_byte_, 1), Socket::message_peek,
                          [self = shared_from_this()](Code code, std::size_t) {
                            if (code) {
                              self->failed(code);
                            } else if (self->first_byte_ == 22) {
                              self->shake_hands(self->server_->context, TlsSocket::server);
                            } else {
                              self->done_(stream_over(std::move(self->socket_), self->seat_));
                            }
                          });
  }

 private:
  void try_addresses(const asio::ip::tcp::resolver::results_type& found) {
    std::vector<Protocol::endpoint> addresses;
    for (const auto& entry : found) {
      if (!pin_.empty() || trust_ || entry.endpoint().address().is_loopback())
        addresses.emplace_back(entry.endpoint());
    }
    if (addresses.empty()) {
      done_(fail(ErrorCode::kInvalid, "plain HTTP is only for this machine", "leave out http:// to use TLS"));
      return;
    }
    asio::async_connect(
        socket_, addresses, [self = shared_from_this()](Code code, const Protocol::endpoint&) {
          if (code) {
            self->failed(code);
          } else if (self->trust_) {
            self->shake_hands_with_a_stranger();
          } else if (self->pin_.empty()) {
            self->done_(stream_over(std::move(self->socket_)));
          } else {
            asio::ssl::context context = tls_context();  // The connection keeps its own reference.
            self->shake_hands(context, TlsSocket::client);
          }
        });
  }

  void shake_hands(asio::ssl::context& context, TlsSocket::handshake_type side) {
    TlsSocket& tls = tls_.emplace(std::move(socket_), context);
    if (side == TlsSocket::client)
      SSL_set_tlsext_host_name(tls.native_handle(), Keyring::server_name_for(pin_).c_str());
    tls.async_handshake(side, [self = shared_from_this(), side](Code code) {
      if (code) {
        self->failed(code);
      } else if (side == TlsSocket::client &&
                 pin_of(SSL_get0_peer_certificate(self->tls_->native_handle())) != self->pin_) {
        self->done_(fail(ErrorCode::kUnauthenticated,
                         "the server's certificate is not the one that the token pins",
                         "check that the token is whole, and comes from this server. If its key has been "
                         "replaced, you need a new token"));
      } else {
        self->done_(stream_over(std::move(*self->tls_), self->seat_));
      }
    });
  }

  void shake_hands_with_a_stranger() {
    asio::ssl::context context(trust_->share_context());
    TlsSocket& tls = tls_.emplace(std::move(socket_), context);
    trust_->prepare(tls.native_handle());
    tls.async_handshake(TlsSocket::client, [self = shared_from_this()](Code code) {
      const std::string objection = code ? Trust::objection_to(self->tls_->native_handle()) : "";
      if (!objection.empty()) {
        self->done_(fail(ErrorCode::kUnauthenticated, "its certificate is not to be trusted: " + objection));
      } else if (code) {
        self->failed(code);
      } else {
        self->done_(stream_over(std::move(*self->tls_)));
      }
    });
  }

  void failed(Code code) {
    done_(fail(ErrorCode::kUnavailable,
               code == asio::error::operation_aborted ? "no answer in time" : code.message()));
  }

  asio::ip::tcp::resolver resolver_;
  std::shared_ptr<ServerTls> server_;
  Seat seat_;
  Socket socket_;
  std::optional<TlsSocket> tls_;
  Timer deadline_;
  Done done_;
  std::string pin_;
  std::shared_ptr<const Trust> trust_;
  char first_byte_ = 0;
};

Result<asio::ip::tcp::acceptor> listen_tcp(Loop& loop, const std::string& host, std::uint16_t port) {
  using asio::ip::tcp;
  Code code;
  std::vector<tcp::endpoint> candidates{{tcp::v6(), port}, {tcp::v4(), port}};
  if (!host.empty()) {
    const auto found = tcp::resolver(loop.context())
                           .resolve(host, std::to_string(port), tcp::resolver::numeric_service, code);
    candidates.assign(found.begin(), found.end());
  }
  for (const tcp::endpoint& address : candidates) {
    tcp::acceptor acceptor(loop.context());
    if (acceptor.open(address.protocol(), code)) continue;
    std::ignore = acceptor.set_option(tcp::acceptor::reuse_address(true), code);
    std::ignore = acceptor.set_option(asio::ip::v6_only(false), code);
    if (!acceptor.bind(address, code) && !acceptor.listen(tcp::acceptor::max_listen_connections, code))
      return acceptor;
  }
  return fail(code == asio::error::address_in_use ? ErrorCode::kConflict : ErrorCode::kSystem,
              fmt::format("cannot listen on {}:{}: {}", host, port, code.message()),
              "choose another address with --listen");
}

}  // namespace

StreamPtr adopt(Loop& loop, os::Fd socket) {
  return stream_over(Socket(loop.context(), Protocol(AF_UNIX, 0), socket.release()));
}

void connect(Loop& loop, const Endpoint& endpoint, std::move_only_function<void(Result<StreamPtr>)> done) {
  if (endpoint.unix_path.empty()) {
    std::make_shared<SetUp>(loop, Socket(loop.context()), std::move(done))->dial(endpoint);
    return;
  }
  Result<os::Fd> socket = os::connect_unix(endpoint.unix_path);
  Result<StreamPtr> stream = socket ? Result<StreamPtr>(adopt(loop, std::move(*socket)))
                                    : fail(ErrorCode::kUnavailable, os::errno_text(errno));
  loop.post([done = std::move(done), stream = std::move(stream)]() mutable { done(std::move(stream)); });
}

struct Listener::State : std::enable_shared_from_this<State> {
  State(Loop& owner, Protocol protocol, int fd, OnStream handler)
      : loop(owner), acceptor(owner.context(), protocol, fd), pause(owner), on_stream(std::move(handler)) {}

  void accept() {
    acceptor.async_accept([weak = weak_from_this()](Code code, Socket socket) {
      const auto self = weak.lock();
      if (!self) return;
      if (code) {  // Out of descriptors, most likely. Trying again at once would spin.
        self->pause.after(100ms, [state = self.get()] { state->accept(); });
        return;
      }
      self->accept();
      self->take(std::move(socket));
    });
  }

  void take(Socket socket) {
    const Peer peer = peer_of(socket.native_handle());
    // Root has the agents' connections too.
    const bool is_trusted = peer.user && (peer.user->uid == Uid::kRoot || peer.user->uid == os::own_uid());
    Seat seat = is_trusted ? nullptr : seats.take(seat_name(peer.user, peer.address));
    if (!is_trusted && !seat) return;
    if (!tls) {
      on_stream(stream_over(std::move(socket), std::move(seat)));
      return;
    }
    const auto ready = [weak = weak_from_this()](Result<StreamPtr> stream) {
      if (const auto self = weak.lock(); self && stream) self->on_stream(std::move(*stream));
    };
    std::make_shared<SetUp>(loop, std::move(socket), ready)->answer(tls, std::move(seat));
  }

  Loop& loop;
  Seats seats{::sysconf(_SC_OPEN_MAX) / 4, ::sysconf(_SC_OPEN_MAX) / 4 * 3};
  asio::basic_socket_acceptor<Protocol> acceptor;
  Timer pause;
  OnStream on_stream;
  std::shared_ptr<ServerTls> tls;
  std::uint16_t port = 0;
};

Result<Listener> Listener::on_unix(Loop& loop, const std::string& path, OnStream on_stream) {
  Result<os::Fd> socket = os::listen_unix(path, 0666);
  MUSTER_TRY(socket);
  auto state = std::make_shared<State>(loop, Protocol(AF_UNIX, 0), socket->release(), std::move(on_stream));
  state->accept();
  return Listener(std::move(state));
}

Result<Listener> Listener::on_tcp(Loop& loop, const std::string& host, std::uint16_t port,
                                  std::shared_ptr<const Keyring> keyring, OnStream on_stream) {
  auto tls = keyring ? std::make_shared<ServerTls>(std::move(keyring)) : nullptr;
  if (tls) tls->keyring->serve(tls->context.native_handle());
  auto acceptor = listen_tcp(loop, host, port);
  MUSTER_TRY(acceptor);
  const asio::ip::tcp::endpoint bound = acceptor->local_endpoint();
  auto state = std::make_shared<State>(loop, bound.protocol(), acceptor->release(), std::move(on_stream));
  state->tls = std::move(tls);
  state->port = bound.port();
  state->accept();
  return Listener(std::move(state));
}

std::uint16_t Listener::port() const { return state_->port; }

}  // namespace muster::net
