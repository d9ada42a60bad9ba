#pragma once

#include <memory>

#include "protocol/messages.h"

namespace muster::agent {

// Serves PMIx to a step's tasks on this node, through the PMIx library, which is loaded only here. What must
// go between nodes goes through the step's user. The library allows one in a process, and starts a thread.
class PmixServer {
 public:
  [[nodiscard]] static Result<std::unique_ptr<PmixServer>> start(std::string name,
                                                                 const protocol::RunStep& step);
  virtual ~PmixServer() = default;

  // With which that task finds us.
  [[nodiscard]] virtual Result<Environment> variables_for(int task) = 0;

  // Becomes readable when there are messages for the step's user.
  [[nodiscard]] virtual int news() const = 0;
  [[nodiscard]] virtual std::vector<protocol::Message> take_news() = 0;
  // The answer to the earliest Fence that has had none.
  virtual void complete_fence(std::string bytes) = 0;
};

}  // namespace muster::agent
