#pragma once

#include <fmt/core.h>

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/node.h"
#include "model/resources.h"
#include "os/shared_library.h"

// The part of NVML's binary interface that is common to the files that call it. Its own header may not be
// redistributed.
namespace muster::agent::nvml {

using Device = struct OpaqueDevice*;
using EventSet = struct OpaqueEventSet*;
using Text = std::array<char, 96>;

inline constexpr int kSuccess = 0;
inline constexpr int kNotSupported = 3;
inline constexpr int kFunctionNotFound = 13;

// What a versioned structure begins with.
template <class Structure>
constexpr unsigned version_of(unsigned number) {
  return sizeof(Structure) | (number << 24);
}

struct Driver {
  os::SharedLibrary library;
  std::vector<Device> devices;  // Null for a card that can't be opened.
  std::vector<std::string> uuids;
  std::vector<EventSet> events;  // For each card; null if it tells of none.

  // An older driver lacks the newer functions.
  template <class... Arguments>
  [[nodiscard]] int call(const char* name, Arguments... arguments) const {
    auto* function = library.find<int(Arguments...)>(name);
    return function == nullptr ? kFunctionNotFound : function(arguments...);
  }

  // The same, with an error that names the call.
  template <class... Arguments>
  [[nodiscard]] Result<> must(const char* name, Arguments... arguments) const {
    const int result = call(name, arguments...);
    if (result == kSuccess) return {};
    return fail(ErrorCode::kSystem, fmt::format("{}: {}", name, explain(result)));
  }

  [[nodiscard]] std::string explain(int result) const {
    auto* describe = library.find<const char*(int)>("nvmlErrorString");
    return describe == nullptr ? fmt::format("error {}", result) : describe(result);
  }
};

// nvml.cpp
[[nodiscard]] std::optional<Bytes> memory_used_of(const Driver& driver, Device device);
[[nodiscard]] std::map<int, Bytes> memory_by_process(const Driver& driver, Device device);

// nvml_health.cpp
[[nodiscard]] EventSet listen_for_xids(const Driver& driver, Device device);

// nvml_mig.cpp
[[nodiscard]] Result<bool> mig_mode_of(const Driver& driver, Device device);
[[nodiscard]] Result<std::vector<MigInstance>> instances_on(const Driver& driver, Device device);

}  // namespace muster::agent::nvml
