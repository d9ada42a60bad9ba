#include "os/memory.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <memory>

namespace muster::os {

// glibc does this itself only for a variable that is set before the process starts.
void prefer_huge_pages() {
  constexpr int kHeap = 1 << 30;
  constexpr int kUsualPad = 128 << 10;
  constexpr std::size_t kHugePage = std::size_t{2} << 20;
  // NOLINTBEGIN(concurrency-mt-unsafe): this runs before there are threads.
  ::mallopt(M_MMAP_THRESHOLD, 16 * kHugePage);
  ::mallopt(M_TRIM_THRESHOLD, kHeap + (kHeap / 2));
  void* begin = ::sbrk(0);
  ::mallopt(M_TOP_PAD, kHeap);
  void* volatile more_than_is_left = ::malloc(kHugePage);
  ::mallopt(M_TOP_PAD, kUsualPad);
  // NOLINTEND(concurrency-mt-unsafe)
  ::free(more_than_is_left);
  auto size = static_cast<std::size_t>(static_cast<char*>(::sbrk(0)) - static_cast<char*>(begin));
  if (std::align(kHugePage, kHugePage, begin, size) != nullptr) ::madvise(begin, size, MADV_HUGEPAGE);
}

}  // namespace muster::os
