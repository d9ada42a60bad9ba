#include "client/step_connection.h"

namespace muster::client {
namespace {

constexpr int kMostUnanswered = 40;  // Half a minute's worth.

}  // namespace

StepConnection::StepConnection(Client& client, JobId job, api::StepAddress address, Hooks hooks)
    : client_(client),
      target_(Client::job_path({.id = job}) + "/steps/attach" + query_of(address)),
      hooks_(std::move(hooks)),
      retry_(client.loop()) {
  dial();
}

StepConnection::~StepConnection() {
  if (stream_) stream_->close();
}

void StepConnection::send(const protocol::Message& message) {
  link_.send(message);
  flush();
}

void StepConnection::dial() {
  const auto on_upgrade = [this](net::StreamPtr stream, const std::string& early) {
    stream_ = std::move(stream);
    link_.connected();
    ++unanswered_;
    take(early);
  };
  const auto on_done = [this](Result<net::HttpMessage> answer) {
    const Result<std::string> refusal = client_.interpret(std::move(answer));
    refusal || client_.worth_retrying(refusal.error()) ? dial_again() : hooks_.on_lost(refusal.error());
  };
  const net::Headers upgrade{{"Connection", "Upgrade"}, {"Upgrade", std::string(protocol::kStepUpgrade)}};
  dialling_.emplace(client_.loop(), client_.endpoint(), client_.request("GET", target_, {}, upgrade), 60s,
                    net::HttpCall::Handlers{.on_upgrade = on_upgrade, .on_done = on_done});
}

void StepConnection::dial_again() {
  if (stream_) std::exchange(stream_, nullptr)->close();
  link_.disconnected();
  if (unanswered_ >= kMostUnanswered) {
    hooks_.on_lost({.code = ErrorCode::kSystem, .message = "its node could not start the step"});
    return;
  }
  pause_ = std::clamp<Duration>(pause_ * 2, 1ms, 1s);
  retry_.after(pause_, [this] { dial(); });
}

void StepConnection::take(std::string_view bytes) {
  Result<std::vector<protocol::Message>> messages = link_.receive(bytes);
  if (!messages) {
    hooks_.on_lost(messages.error());
    return;
  }
  flush();
  if (!bytes.empty()) unanswered_ = 0;
  for (protocol::Message& message : *messages) {
    pause_ = {};
    is_over_ |= std::holds_alternative<protocol::StepOver>(message);
    hooks_.on_message(std::move(message));
  }
  if (is_over_) {
    std::exchange(stream_, nullptr)->finish();
    return;
  }
  stream_->read([this](std::string_view more) { more.empty() ? dial_again() : take(more); });
}

void StepConnection::flush() {
  if (stream_ && !link_.outgoing().empty()) stream_->write(std::exchange(link_.outgoing(), {}));
}

}  // namespace muster::client
