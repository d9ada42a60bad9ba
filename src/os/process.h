#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/error.h"
#include "model/job_spec.h"
#include "os/fd.h"

namespace muster::os {

// Empty if it is not set.
[[nodiscard]] std::string variable(const char* name);
[[nodiscard]] Environment environment();

// The path of this program.
[[nodiscard]] Result<std::string> own_program();

// On our PATH, or else where the system keeps programs. Empty if there is none.
[[nodiscard]] std::string find_program(std::string_view name);

// Without its domain.
[[nodiscard]] std::string host_name();

// Strings as exec wants them. The strings must outlive it.
[[nodiscard]] std::vector<char*> c_strings(std::span<const std::string> strings);
[[nodiscard]] std::vector<std::string> assignments(const Environment& env);

struct Spawn {
  std::string program;                 // Looked up on our PATH if it has no slash.
  std::vector<std::string> arguments;  // From the zeroth.
  Environment env;
  int pass_as_3 = -1;  // Every other descriptor above 2 is closed.
  bool detached =
      false;  // In a session of its own, without input or output, so that our terminal's keys spare it.
  bool silent = false;  // Nor standard error, so that it keeps no pipe of ours open if it outlives us.
  int input = -1;
  int output = -1;
  int errors = -1;
};

struct Child {
  pid_t pid = 0;
  Fd ended;  // Becomes readable when it has.
};

[[nodiscard]] Result<Child> spawn(const Spawn& what);

// Waits for a child, and gives its status as a shell would.
int reap(pid_t pid);

// This process's children, theirs, and so on. O(all processes).
[[nodiscard]] std::vector<pid_t> descendants();

// Whether it, its parent or one above has that name. Nothing if there is no such process.
[[nodiscard]] std::optional<bool> descends_from(pid_t pid, std::string_view name);

// A server holds a descriptor for each agent and client.
void raise_open_file_limit();

}  // namespace muster::os
