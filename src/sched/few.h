#pragma once

#include <absl/container/inlined_vector.h>

#include <cstddef>

namespace muster::sched {

// A vector that keeps up to so many items within itself, where reading them is no further cache miss.
template <class T, std::size_t Usual>
using Few = absl::InlinedVector<T, Usual>;

}  // namespace muster::sched
