#pragma once

#include <map>
#include <string>

#include "client/client.h"

namespace muster::client {

// Sends folders to the server for jobs to run in, each once. In a git repository, what git ignores is left
// out.
class Shipper {
 public:
  explicit Shipper(Client& client) : client_(client) {}

  // Gives the job the digest of its `code`, or if it has no image, of its `workdir`.
  [[nodiscard]] Result<> ship_for(JobSpec& spec);

 private:
  [[nodiscard]] Result<std::string> pack(const std::string& folder);

  Client& client_;
  std::map<std::string, std::string> digests_;
};

}  // namespace muster::client
