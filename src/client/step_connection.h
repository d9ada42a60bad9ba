#pragma once

#include "client/client.h"
#include "format/api_steps.h"
#include "protocol/step_link.h"

namespace muster::client {

// Messages to and from a step's runner on one node. It dials again whenever the connection is lost, until it
// is destroyed, which its own callbacks must not do.
class StepConnection {
 public:
  struct Hooks {
    std::function<void(protocol::Message)> on_message;
    // The runner is gone for good. Not after it has said that the step is over.
    std::function<void(const Error&)> on_lost;
  };

  StepConnection(Client& client, JobId job, api::StepAddress address, Hooks hooks);
  StepConnection(const StepConnection&) = delete;
  StepConnection& operator=(const StepConnection&) = delete;
  ~StepConnection();

  void send(const protocol::Message& message);

 private:
  void dial();
  void dial_again();
  void take(std::string_view bytes);
  void flush();

  Client& client_;
  std::string target_;
  Hooks hooks_;
  protocol::StepLink link_;
  std::optional<net::HttpCall> dialling_;
  net::StreamPtr stream_;
  Duration pause_{};
  int unanswered_ = 0;  // Connections in a row that reached the node, and no runner.
  bool is_over_ = false;
  net::Timer retry_;
};

}  // namespace muster::client
