// One libFuzzer program for each target, which it knows by the name that it is called by.
#include <algorithm>
#include <cerrno>
#include <cstdint>

#include "model/error.h"
#include "targets.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using muster::fuzz::Target;
  const std::string_view name = std::string_view(program_invocation_short_name).substr(sizeof "fuzz");
  const auto target = std::ranges::find(muster::fuzz::targets(), name, &Target::name);
  muster::invariant(target != muster::fuzz::targets().end(), "it is called fuzz_TARGET");
  target->run({reinterpret_cast<const char*>(data), size});
  return 0;
}
