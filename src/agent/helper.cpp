#include "agent/helper.h"

#include <fmt/core.h>
#include <unistd.h>

#include "format/units.h"
#include "os/files.h"
#include "os/process.h"

namespace muster::agent {

Result<std::string> run_helper(const std::vector<std::string>& words, const Environment& env,
                               std::size_t most) {
  constexpr std::int64_t kSaid = limits::kNoteBytes / 2;
  const std::string program = os::find_program(words.front());
  if (program.empty()) return fail(ErrorCode::kNotFound, fmt::format("this node has no {}", words.front()));
  const Result<os::Fd> output = os::memory_file("");
  MUSTER_TRY(output);
  const Result<os::Fd> errors = os::memory_file("");
  MUSTER_TRY(errors);
  const Result<os::Child> child = os::spawn({.program = program,
                                             .arguments = words,
                                             .env = env,
                                             .detached = true,
                                             .output = output->get(),
                                             .errors = errors->get()});
  MUSTER_TRY(child);
  if (os::reap(child->pid) == 0)
    return os::read_at(*output, 0, std::min<std::size_t>(most, ::lseek(output->get(), 0, SEEK_END)));
  const std::int64_t from = std::max<std::int64_t>(::lseek(errors->get(), 0, SEEK_END) - kSaid, 0);
  return fail(ErrorCode::kUnavailable,
              fmt::format("{} failed: {}", words.front(),
                          format::trimmed(os::read_at(*errors, from, kSaid).value_or(""))));
}

void remove_own_tree(const std::string& path) {
  if (!os::exists(path)) return;
  std::ignore = run_helper({"chmod", "-R", "u+rwx", "--", path}, {});
  std::ignore = run_helper({"rm", "-rf", "--", path}, {});
}

}  // namespace muster::agent
