// The meanings follow NVIDIA's Xid catalog. The blame and the points are ours.
#include "agent/xids.h"

namespace muster::agent {

XidMeaning meaning_of(int xid) {
  using enum XidMeaning::Culprit;
  const auto fatal = [](std::string_view text) { return XidMeaning{text, kHardware, 100, 100}; };
  if (xid >= 144 && xid <= 150) return {"an NVLink error", kHardware, 20, 60};
  // clang-format off
  switch (xid) {
    case 13: return {"an exception in the program's GPU code", kProgram};
    case 31: return {"an illegal access to GPU memory", kProgram};
    case 8: case 11: case 25: case 32: case 43: case 68: case 69: return {"an error in the program's GPU work", kProgram};
    case 45: case 154: return {"the echo of another error"};
    // The catalog asks for a reset, but programs cause it too: alone, it can't take a card out of service.
    case 109: return {"a context switch timed out", kProgram, 15, 30};

    case 63: return {"a row of memory is to be remapped", kNobody, 15, 45};
    case 92: return {"many corrected memory errors", kNobody, 20, 60};
    case 94: return {"a contained memory error", kHardware, 25, 75};
    case 74: return {"an NVLink error", kHardware, 45, 90};

    case 48: return fatal("a double-bit memory error");
    case 64: return fatal("a row of memory could not be remapped");
    case 95: return fatal("an uncontained memory error");
    case 140: return fatal("an unrecovered memory error");
    case 79: return fatal("it has fallen off the bus");
    case 54: return fatal("a power cable is missing");
    case 46: case 62: case 110: case 119: case 120: case 136: case 143: case 155: case 156: case 158:
      return fatal("an error that needs a reset");
    default: return {"which muster does not know", kNobody, 10, 30};
  }
  // clang-format on
}

}  // namespace muster::agent
