#pragma once

#include "model/ids.h"

namespace muster {

// One in whose name jobs are submitted later on, for as long as their role allows it.
struct Sponsor {
  User user;
  bool owns_the_server = false;
};

}  // namespace muster
