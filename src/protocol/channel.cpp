#include "protocol/channel.h"

#include <utility>

#include "model/text.h"

namespace muster::protocol {

struct Channel::State : std::enable_shared_from_this<State> {
  State(net::Loop& owner, net::StreamPtr connected, Handlers callbacks)
      : loop(owner), stream(std::move(connected)), handlers(std::move(callbacks)), watchdog(loop) {}

  void deliver_and_read() {
    while (open) {
      Result<std::optional<Message>> message = frames.next();
      if (!message) {
        lose(message.error().message);
      } else if (*message) {
        handlers.on_message(std::move(**message));
      } else {
        read();
        return;
      }
    }
  }

  void read() {
    stream->read([self = shared_from_this()](std::string_view bytes) {
      if (bytes.empty()) self->lose("the connection was closed");
      self->silent_beats = 0;
      self->frames.feed(bytes);
      self->deliver_and_read();
    });
  }

  // Counts ticks instead of reading a clock, so that a pause of our own is not taken for the peer's silence.
  void watch() {
    watchdog.after(kHeartbeatInterval, [this] {
      if (++silent_beats <= kLongestSilence / kHeartbeatInterval) {
        watch();
      } else {
        lose("nothing was heard for " + to_text(kLongestSilence));
      }
    });
  }

  void lose(const std::string& why) {
    const auto alive = shared_from_this();
    stream->close();
    if (std::exchange(open, false)) handlers.on_lost(why);
  }

  void flush() {
    std::string bytes;
    bytes.swap(unsent);
    if (!bytes.empty()) stream->write(bytes);
  }

  net::Loop& loop;
  net::StreamPtr stream;
  std::string unsent;
  Handlers handlers;
  net::Timer watchdog;
  FrameReader frames;
  int silent_beats = 0;
  bool open = true;
  bool is_due_to_flush = false;
};

Channel::Channel(net::Loop& loop, net::StreamPtr stream, Handlers handlers, std::string_view early)
    : state_(std::make_shared<State>(loop, std::move(stream), std::move(handlers))) {
  state_->frames.feed(early);
  loop.post([state = state_] { state->deliver_and_read(); });
}

Channel::~Channel() {
  state_->open = false;
  state_->watchdog.cancel();
  state_->flush();
  state_->stream->finish();
}

void Channel::send(const Message& message) {
  send_with_next(message);
  state_->flush();
}

void Channel::send_soon(const Message& message) {
  send_with_next(message);
  if (std::exchange(state_->is_due_to_flush, true)) return;
  state_->loop.post([state = state_] {
    state->is_due_to_flush = false;
    state->flush();
  });
}

void Channel::send_with_next(const Message& message) {
  state_->unsent = state_->unsent.empty() ? frame(message) : std::move(state_->unsent) + frame(message);
}

void Channel::expect_heartbeats() { state_->watch(); }

void Channel::leave_seat() { state_->stream->leave_seat(); }

const net::Peer& Channel::peer() const { return state_->stream->peer(); }

}  // namespace muster::protocol
