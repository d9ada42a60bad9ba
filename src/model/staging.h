#pragma once

#include <map>
#include <string>
#include <string_view>

#include "model/error.h"
#include "model/resources.h"
#include "model/time.h"

namespace muster {

// Places by name. A place is s3://BUCKET/PATH, a URL, an absolute path, or REMOTE:PATH of the user's rclone.
using Transfers = std::map<std::string, std::string>;

// What is brought to a job's nodes, and taken from them.
struct Staging {
  Transfers inputs;
  Transfers outputs;
  std::string code;  // The digest of an archive that the server keeps.

  [[nodiscard]] bool empty() const { return inputs.empty() && outputs.empty() && code.empty(); }
  friend bool operator==(const Staging&, const Staging&) = default;
};

struct StagingRules {
  std::string cache;  // If empty, in the agent's state folder.
  Bytes cache_size = kGibibyte * 100;
  Duration fetch_time = 2h;  // Since other jobs with inputs keep out of the room that it is fetching to.
};

enum class PlaceKind : std::uint8_t { kPath, kS3, kWeb, kRemote };

inline constexpr std::string_view kDigestPrefix = "sha256:";

[[nodiscard]] Result<PlaceKind> kind_of_place(std::string_view place);
// What a node's cache files a source under. It is no secret, and only ever compared within one user's part.
[[nodiscard]] std::string cache_key(std::string_view source);
// Takes out what may be a credential in that place: a URL's user and query, or the options of a remote.
[[nodiscard]] std::string without_credentials(std::string text, std::string_view place);
[[nodiscard]] bool is_digest(std::string_view text);
[[nodiscard]] Result<> validate(const Staging& staging);

}  // namespace muster
