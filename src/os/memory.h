#pragma once

namespace muster::os {

// Asks for the main thread's next gibibyte of heap to be in huge pages, which are taken only as they are
// used. The core of a large cluster is a third faster so. Where that can't be had, nothing changes.
void prefer_huge_pages();

}  // namespace muster::os
