#include "protocol/step_link.h"

#include <utility>

namespace muster::protocol {

void StepLink::connected() {
  disconnected();
  outgoing_ = frame(StepAck{.count = received_});
}

void StepLink::disconnected() {
  in_step_ = false;
  frames_ = {};
  outgoing_.clear();
}

void StepLink::send(const Message& message) {
  const std::string& bytes = uncounted_.emplace_back(frame(message));
  backlog_ += bytes.size();
  if (in_step_) outgoing_ += bytes;
}

Result<std::vector<Message>> StepLink::receive(std::string_view bytes) {
  frames_.feed(bytes);
  std::vector<Message> messages;
  while (true) {
    Result<std::optional<Message>> next = frames_.next();
    MUSTER_TRY(next);
    if (!*next) break;
    if (const auto* ack = std::get_if<StepAck>(&**next)) {
      MUSTER_TRY(take(*ack));
    } else {
      messages.push_back(std::move(**next));
    }
  }
  received_ += std::ssize(messages);
  if (!messages.empty()) outgoing_ += frame(StepAck{.count = received_});
  return messages;
}

Result<> StepLink::take(const StepAck& ack) {
  if (ack.count < counted_ || ack.count > counted_ + std::ssize(uncounted_))
    return fail(ErrorCode::kConflict, "the process that looked after the step there is gone");
  for (; counted_ < ack.count; ++counted_) {
    backlog_ -= uncounted_.front().size();
    uncounted_.pop_front();
  }
  if (std::exchange(in_step_, true)) return {};
  for (const std::string& bytes : uncounted_) outgoing_ += bytes;
  return {};
}

}  // namespace muster::protocol
