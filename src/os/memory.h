#pragma once

#include "model/resources.h"

namespace muster::os {

// What this process has in RAM.
[[nodiscard]] Bytes resident_memory();
// The machine's, or less if a cgroup says so.
[[nodiscard]] Bytes memory_allowed();
// Gives the system what has been freed. O(the heap's free blocks).
void return_free_memory();

// Asks for the main thread's next gibibyte of heap to be in huge pages, which are taken only as they are
// used. The core of a large cluster is a third faster so. Where that can't be had, nothing changes.
void prefer_huge_pages();
// Has glibc keep more freed blocks at hand, which spares a busy server a third of its time in malloc. Only a
// variable can ask for that, so the program is started anew, unless the user has set that variable.
void prefer_larger_caches(char** arguments);

}  // namespace muster::os
