#pragma once

#include <sys/types.h>

#include <string>

#include "os/fd.h"
#include "protocol/messages.h"

// NVIDIA's Multi-Process Service, which makes an allocation beyond a share fail. Each task has a daemon of
// its own, among its own processes: a shared one would serve one user at a time, and pass one job's fatal
// fault on to the others.
namespace muster::agent {

// The path of its control program on our PATH, or nothing.
[[nodiscard]] std::string find_mps();

// Where one task's daemon and clients meet. It is removed when this is destroyed.
class MpsFolder {
 public:
  // Also gives the launch the variables that lead there, and its limit.
  [[nodiscard]] static Result<MpsFolder> make(protocol::Launch& launch);
  MpsFolder(MpsFolder&&) noexcept = default;
  MpsFolder& operator=(MpsFolder&&) = delete;
  ~MpsFolder();

 private:
  MpsFolder(std::string path, os::Fd folder) : path_(std::move(path)), folder_(std::move(folder)) {}

  std::string path_;
  os::Fd folder_;
};

// For the task's first process, once it has the job's user. If the daemon fails, CUDA runs
// without it, and the share is still watched.
void start_mps_daemon(const std::string& program, const Environment& env);
[[nodiscard]] bool is_mps_process(pid_t pid);

}  // namespace muster::agent
