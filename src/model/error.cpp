#include "model/error.h"

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

namespace muster {

std::unexpected<Error> fail(ErrorCode code, std::string message, std::string hint) {
  return std::unexpected(Error{.code = code, .message = std::move(message), .hint = std::move(hint)});
}

std::string to_text(const Error& error) {
  return error.hint.empty() ? error.message : fmt::format("{}; {}", error.message, error.hint);
}

void invariant_broken(const char* claim, std::source_location where) {
  fmt::print(stderr, "muster: bug at {}:{}: expected that {}\n", where.file_name(), where.line(), claim);
  std::abort();
}

}  // namespace muster
