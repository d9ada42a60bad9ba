#pragma once

#include <cstdint>
#include <expected>
#include <source_location>
#include <string>

namespace muster {

// Stable: the API names these, and programs branch on them.
enum class ErrorCode : std::uint8_t {
  kInvalid,
  kTooLarge,
  kNeverFits,
  kNotFound,
  kConflict,
  kUnauthenticated,
  kForbidden,
  kUnavailable,  // Worth another try.
  kStorage,
  kSystem,
};

// Bad input and a failing world are returned as an Error. A broken invariant aborts.
struct Error {
  ErrorCode code = ErrorCode::kInvalid;
  std::string message;  // The cause, with the numbers that matter.
  std::string hint;     // A way forward, if there is one.
};

template <class T = void>
using Result = std::expected<T, Error>;

[[nodiscard]] std::unexpected<Error> fail(ErrorCode code, std::string message, std::string hint = {});

// The message and the hint on one line.
[[nodiscard]] std::string to_text(const Error& error);

[[noreturn]] void invariant_broken(const char* claim, std::source_location where);

// Stays on in release builds: a restart from the store is safer than deciding on corrupt state.
inline void invariant(bool holds, const char* claim,
                      std::source_location where = std::source_location::current()) {
  if (!holds) [[unlikely]]
    invariant_broken(claim, where);
}

}  // namespace muster

// Returns the error of a failed Result from the enclosing function.
#define MUSTER_TRY(result) \
  if (auto&& tried = (result); !tried) return std::unexpected(tried.error())
