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
    std::size_t longest_answer = 0;  // Unless 0, its standard output is its answer, and no part of its text.
  };
  struct Outcome {
    bool succeeded = false;
    std::string text;  // The end of its output, on one line; after a failure, never empty.
    std::string answer;
  };
  using Done = std::move_only_function<void(Outcome)>;

  // Calls back from the loop, once, and may be destroyed from there.
  Script(Loop& loop, const Call& call, Done done);
  Script(const Script&) = delete;
  Script& operator=(const Script&) = delete;
  ~Script();

 private:
  // Of a stream, the last so many bytes.
  struct Outlet {
    // Returns how many it has read: 0 at the end, and less if there are none for now.
    ssize_t read_some();

    std::size_t most = 0;
    std::string kept;
    bool has_lost_some = false;
    std::optional<Watch> watch;
  };

  [[nodiscard]] Result<> start(Loop& loop, const Call& call);
  void keep_reading(Outlet& outlet);
  void conclude(std::string failure, bool says_it_all);
  void kill();

  Done done_;
  pid_t pid_ = 0;
  os::Fd lifeline_;
  Outlet text_;
  Outlet answer_;
  std::optional<Watch> ended_;
  Timer deadline_;
};

}  // namespace muster::net
