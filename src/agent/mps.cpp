#include "agent/mps.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "os/files.h"
#include "os/process.h"
#include "os/users.h"

namespace muster::agent {

std::string find_mps() { return os::find_program("nvidia-cuda-mps-control"); }

Result<MpsFolder> MpsFolder::make(protocol::Launch& launch) {
  // Not in the state folder, which users can't enter; and short, since it holds sockets.
  const std::string tmp = launch.provisions.tmp.empty() ? "/tmp" : launch.provisions.tmp;
  std::string path = tmp + "/muster-mps-XXXXXX";
  if (::mkdtemp(path.data()) == nullptr) return os::cannot("make a folder like", path);
  Result<os::Fd> opened = os::open_file(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  MUSTER_TRY(opened);
  MpsFolder folder(path, std::move(*opened));
  if (os::is_root() && ::fchown(folder.folder_.get(), std::to_underlying(launch.user.uid),
                                std::to_underlying(launch.user.gid)) != 0)
    return os::cannot("give the job", path);
  launch.env["CUDA_MPS_PIPE_DIRECTORY"] = launch.env["CUDA_MPS_LOG_DIRECTORY"] =
      "/tmp" + path.substr(tmp.size());
  // The task sees one card, which is its first.
  launch.env["CUDA_MPS_PINNED_DEVICE_MEM_LIMIT"] =
      fmt::format("0={}MB", launch.gpu_memory->count / kMebibyte.count);
  return folder;
}

// By the descriptor and without descending, since the folder is the user's to play tricks with.
MpsFolder::~MpsFolder() {
  if (!folder_) return;
  for (const std::string& name : os::list_folder(fmt::format("/proc/self/fd/{}", folder_.get())))
    ::unlinkat(folder_.get(), name.c_str(), 0);
  ::rmdir(path_.c_str());
}

void start_mps_daemon(const std::string& program, const Environment& env) {
  const pid_t starter = ::fork();
  if (starter > 0) ::waitpid(starter, nullptr, 0);
  if (starter != 0) return;
  const int nowhere = ::open("/dev/null", O_WRONLY | O_CLOEXEC);
  if (nowhere < 0) ::_exit(EXIT_FAILURE);
  ::dup2(nowhere, STDOUT_FILENO);
  ::dup2(nowhere, STDERR_FILENO);
  ::execle(program.c_str(), program.c_str(), "-d", nullptr, os::c_strings(os::assignments(env)).data());
  ::_exit(EXIT_FAILURE);
}

bool is_mps_process(pid_t pid) {
  return os::read_file(fmt::format("/proc/{}/comm", pid)).value_or("").starts_with("nvidia-cuda-mps");
}

}  // namespace muster::agent
