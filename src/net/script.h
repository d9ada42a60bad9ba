#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/environment.h"
#include "net/loop.h"

namespace muster::net {

// One run of a site's program, with this process's rights. Whatever it does, the loop goes on. When it ends,
// overruns or is destroyed, or this process dies, its whole process group is killed.
class Script {
 public:
  struct Call {
    std::vector<std::string> words;
    Environment env;  // With a usual PATH, unless it has one.
    std::string input;
    Duration timeout{};
  };
  struct Outcome {
    bool succeeded = false;
    std::string text;  // The end of its output, on one line; after a failure, never empty.
  };
  using Done = std::move_only_function<void(Outcome)>;

  // Calls back from the loop, once, and may be destroyed from there.
  Script(Loop& loop, const Call& call, Done done);
  Script(const Script&) = delete;
  Script& operator=(const Script&) = delete;
  ~Script();

 private:
  [[nodiscard]] Result<> start(Loop& loop, const Call& call);
  // Returns whether there may be more.
  bool read_some();
  void keep_reading();
  void conclude(const std::string& failure, bool says_it_all);
  void kill();

  Done done_;
  pid_t pid_ = 0;
  os::Fd lifeline_;
  std::string output_;
  std::optional<Watch> outlet_;
  std::optional<Watch> ended_;
  Timer deadline_;
};

}  // namespace muster::net
