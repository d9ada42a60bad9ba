#pragma once

#include <string>
#include <vector>

#include "os/fd.h"
#include "protocol/messages.h"

// Images are pulled and unpacked by the job's own process, as its user and into that user's cache. So they
// are fetched with that user's credentials, and nothing in one is ever read by root or run by another user.
namespace muster::agent {

struct Image {
  std::string root;
  Environment env;
  std::string workdir;
  os::Fd in_use;  // It is not cleared away while any process has this.
};

// Asks the registry what the name stands for now, once for each attempt. If that fails, the copy from before
// will do. `env` is the job's, for its proxies and its registry credentials.
[[nodiscard]] Result<Image> obtain_image(const protocol::Launch& launch, Environment env);

}  // namespace muster::agent
