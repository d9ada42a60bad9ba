#include "os/memory.h"

#include <malloc.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <memory>
#include <tuple>

#include "os/files.h"
#include "os/process.h"

namespace muster::os {
namespace {

std::int64_t number_at(std::string_view text, std::int64_t otherwise) {
  std::from_chars(text.data(), text.data() + text.size(), otherwise);
  return otherwise;
}

}  // namespace

Bytes resident_memory() {
  const std::string pages = read_file("/proc/self/statm").value_or("");
  return {number_at(std::string_view(pages).substr(pages.find(' ') + 1), 0) * ::sysconf(_SC_PAGESIZE)};
}

Bytes memory_allowed() {
  std::int64_t least = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE);
  const std::string own = read_file("/proc/self/cgroup").value_or("");
  const auto heed = [&](std::string_view label, const std::string& root, const char* file) {
    const std::size_t line = own.find(label);
    if (line == std::string::npos) return;
    const std::size_t start = line + label.size();
    for (std::string group = own.substr(start, own.find('\n', start) - start) + "/"; group.contains('/');) {
      group.erase(group.rfind('/'));
      least = std::min(least, number_at(read_file((root + group).append(file)).value_or(""), least));
    }
  };
  heed("0::", "/sys/fs/cgroup", "/memory.max");
  heed(":memory:", "/sys/fs/cgroup/memory", "/memory.limit_in_bytes");
  return {least};
}

void return_free_memory() { std::ignore = ::malloc_trim(0); }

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

void prefer_larger_caches(char** arguments) {
  constexpr const char* kVariable = "GLIBC_TUNABLES";
  constexpr const char* kSetting = "glibc.malloc.tcache_count=512:glibc.malloc.mxfast=0";
  // NOLINTBEGIN(concurrency-mt-unsafe): this runs before there are threads.
  if (const char* given = ::getenv(kVariable)) {
    if (std::string_view(given) == kSetting) ::unsetenv(kVariable);  // It is not for our children.
    return;
  }
  const Result<std::string> program = own_program();
  // glibc strips it from a program with capabilities, which would then start anew for ever.
  if (!program || ::getauxval(AT_SECURE) != 0) return;
  ::setenv(kVariable, kSetting, 1);
  ::execv(program->c_str(), arguments);
  ::unsetenv(kVariable);
  // NOLINTEND(concurrency-mt-unsafe)
}

}  // namespace muster::os
