#include "network.h"

#include <deque>
#include <utility>

#include "os/users.h"

namespace muster::testing {
namespace {

constexpr Duration kLongestDelay = 1500ms;

Network* network = nullptr;

bool is_cut(const std::string& host) { return network->cut_until[host] > Timeline::get().now(); }

class End final : public net::Stream, public std::enable_shared_from_this<End> {
 public:
  End(Process& process, net::Peer peer) : process_(&process), host_(process.host), peer_(std::move(peer)) {}

  static void join(const std::shared_ptr<End>& a, const std::shared_ptr<End>& b) {
    for (const auto& [end, other] : {std::pair(a, b), {b, a}}) {
      end->other_ = other;
      end->process_->at_exit.emplace_back([end] { end->close(); });
    }
  }

  void read(std::move_only_function<void(std::string_view)> on_bytes) override {
    if (closed_) return;
    on_bytes_ = std::move(on_bytes);
    wake_reader();
  }

  void write(std::string_view bytes, net::Callback sent) override {
    if (closed_) return;
    const bool is_frame = bytes.starts_with('\0');
    const bool twice = is_frame && Timeline::get().one_in(20);
    network->duplicates += twice ? 1 : 0;
    for (int copy = 0; copy < (twice ? 2 : 1) && !bytes.empty(); ++copy) {
      const std::size_t first = Timeline::get().one_in(5) ? Timeline::get().below(bytes.size()) : 0;
      if (first > 0) post(bytes.substr(0, first));
      post(bytes.substr(first));
    }
    if (!sent) return;
    Timeline::get().after(0s, process_, [self = shared_from_this(), sent = std::move(sent)]() mutable {
      if (!self->closed_) sent();
    });
  }

  void close() override {
    if (std::exchange(closed_, true)) return;
    if (network->is_silent) {
      in_flight_.clear();
    } else {
      post({});
    }
    std::ignore = std::exchange(on_bytes_, nullptr);
  }

  void finish() override { close(); }
  void leave_seat() override {}
  [[nodiscard]] std::size_t backlog() const override { return 0; }
  [[nodiscard]] const net::Peer& peer() const override { return peer_; }

 private:
  // No bytes are the end.
  void post(std::string_view bytes) {
    in_flight_.emplace_back(bytes);
    if (in_flight_.size() == 1) carry_after(Timeline::get().delay(kLongestDelay));
  }

  void carry_after(Duration delay) {
    Timeline::get().after(delay, nullptr, [self = shared_from_this()] { self->carry(); });
  }

  void carry() {
    const std::shared_ptr<End> other = other_.lock();
    if (!other || other->closed_ || in_flight_.empty()) return;
    if (host_ != other->host_ && (is_cut(host_) || is_cut(other->host_))) {
      carry_after(1s);
      return;
    }
    other->has_ended_ |= in_flight_.front().empty();
    other->inbox_ += in_flight_.front();
    other->wake_reader();
    in_flight_.pop_front();
    if (!in_flight_.empty()) carry_after(Timeline::get().delay(kLongestDelay / 10));
  }

  void wake_reader() {
    if (inbox_.empty() && !has_ended_) return;
    Timeline::get().after(0s, process_, [self = shared_from_this()] {
      if (self->on_bytes_ && (!self->inbox_.empty() || self->has_ended_))
        std::exchange(self->on_bytes_, nullptr)(std::exchange(self->inbox_, {}));
    });
  }

  Process* process_;  // Until it is closed.
  std::string host_;
  net::Peer peer_;
  std::weak_ptr<End> other_;
  std::deque<std::string> in_flight_;
  std::string inbox_;
  bool has_ended_ = false;
  bool closed_ = false;
  std::move_only_function<void(std::string_view)> on_bytes_;
};

Result<net::StreamPtr> knock(Process& caller, const net::Endpoint& endpoint) {
  const bool is_local = !endpoint.unix_path.empty();
  const auto door = network->doors.find(is_local ? endpoint.unix_path : endpoint.host);
  if (door == network->doors.end() || (!is_local && (is_cut(caller.host) || is_cut(endpoint.host))))
    return fail(ErrorCode::kUnavailable, "no answer");
  auto ours = std::make_shared<End>(caller, net::Peer{.local_address = caller.host});
  const auto theirs = std::make_shared<End>(
      *door->second.process,
      net::Peer{.user = is_local ? std::optional(User{.uid = os::own_uid()}) : std::nullopt});
  End::join(ours, theirs);
  Timeline::get().after(0s, door->second.process,
                        [on_stream = door->second.on_stream, theirs] { on_stream(theirs); });
  return ours;
}

}  // namespace

Network::Network() { network = this; }
Network::~Network() { network = nullptr; }

}  // namespace muster::testing

namespace muster::net {

using testing::network;

void connect(Loop& loop, const Endpoint& endpoint, std::move_only_function<void(Result<StreamPtr>)> done) {
  testing::Timeline& timeline = testing::Timeline::get();
  timeline.after(timeline.delay(testing::kLongestDelay), &loop.context(),
                 [&loop, endpoint, done = std::move(done)]() mutable {
                   done(testing::knock(loop.context(), endpoint));
                 });
}

StreamPtr adopt(Loop&, os::Fd) {
  invariant_broken("no tunnel is opened", std::source_location::current());
}  // NOLINT(performance-unnecessary-value-param)

struct Listener::State {
  State(Loop& loop, std::string where, std::uint16_t number, OnStream on_stream)
      : name(std::move(where)), port(number) {
    network->doors[name] = {.process = &loop.context(), .on_stream = std::move(on_stream)};
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { network->doors.erase(name); }

  std::string name;
  std::uint16_t port;
};

Result<Listener> Listener::on_unix(Loop& loop, const std::string& path, OnStream on_stream) {
  return Listener(std::make_shared<State>(loop, path, 0, std::move(on_stream)));
}

Result<Listener> Listener::on_tcp(
    Loop& loop, const std::string& host, std::uint16_t port,
    std::shared_ptr<const Keyring>,  // NOLINT(performance-unnecessary-value-param)

    OnStream on_stream) {
  return Listener(std::make_shared<State>(loop, host, port, std::move(on_stream)));
}

std::uint16_t Listener::port() const { return state_->port; }

}  // namespace muster::net
