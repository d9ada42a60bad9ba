#pragma once

#include <cstddef>

namespace muster {

// Starts to load an object, if there is one, that is about to be read. A walk over 100,000 jobs otherwise
// spends most of its time waiting for memory, a job at a time.
template <class T>
void prefetch(const T* object, std::size_t bytes = sizeof(T)) {
  constexpr std::size_t kCacheLine = 64;
  if (object == nullptr) return;
  for (std::size_t at = 0; at < bytes; at += kCacheLine) {
    __builtin_prefetch(reinterpret_cast<const std::byte*>(object) + at);
    asm volatile("");  // Or GCC drops the loop, as having no effect.
  }
}

}  // namespace muster
