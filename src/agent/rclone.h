#pragma once

#include <string>
#include <vector>

#include "model/environment.h"
#include "model/error.h"
#include "model/resources.h"

namespace muster::agent {

// Moves a job's data, with the rights of this process and the credentials in the job's variables. Each call
// blocks. An error has rclone's own words.
class Rclone {
 public:
  explicit Rclone(Environment env);

  struct Listing {
    std::string fingerprint;  // Of the names, sizes and times of its files. Empty if it can't be listed.
    Bytes size;
  };
  [[nodiscard]] Result<Listing> list(const std::string& place) const;
  // A single file goes into the folder under its own name.
  [[nodiscard]] Result<> download(const std::string& place, const std::string& folder, Bytes most) const;
  [[nodiscard]] Result<> upload(const std::string& folder, const std::string& place) const;

 private:
  [[nodiscard]] Result<std::string> run(std::vector<std::string> words, const std::string& place) const;

  Environment env_;
};

}  // namespace muster::agent
