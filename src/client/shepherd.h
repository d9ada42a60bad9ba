#pragma once

#include <sys/types.h>

#include "client/client.h"
#include "format/api_steps.h"

namespace muster::client {

// A process that cancels a job or a step if ours is killed, so that nothing stays allocated to nobody.
class Shepherd {
 public:
  // Requires: this process has one thread.
  explicit Shepherd(const Client& client);
  Shepherd(const Shepherd&) = delete;
  Shepherd& operator=(const Shepherd&) = delete;
  // Cancels what it is still watching.
  ~Shepherd();

  // Each replaces what it watched before.
  void watch(JobId job) const;
  void watch(const api::StartedStep& step) const;
  void dismiss() const;

 private:
  os::Fd leash_;
  pid_t pid_ = -1;
};

}  // namespace muster::client
