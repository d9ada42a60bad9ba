#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/error.h"

namespace muster {

struct Mount {
  std::string source;
  std::string target;
  bool read_only = false;

  friend bool operator==(const Mount&, const Mount&) = default;
};

// Where a program runs, if not on the node itself.
struct Container {
  std::string image;
  std::vector<Mount> mounts;
  std::string workdir;                // If relative, to the image's own. If empty, the job's directory.
  std::vector<std::string> keep_env;  // The job's variables that the image's don't replace.

  friend bool operator==(const Container&, const Container&) = default;
};

// SOURCE[:TARGET[:ro]].
[[nodiscard]] Result<Mount> parse_mount(std::string_view text);
[[nodiscard]] std::string to_text(const Mount& mount);

// REGISTRY/PATH:TAG or REGISTRY/PATH@DIGEST, from Docker's spelling or Enroot's. An absolute path stays as it
// is.
[[nodiscard]] Result<std::string> full_image_name(std::string_view text);
// In a pattern, * stands for any text.
[[nodiscard]] bool matches_any(const std::vector<std::string>& patterns, std::string_view image);

[[nodiscard]] Result<> validate(const Container& container);

}  // namespace muster
