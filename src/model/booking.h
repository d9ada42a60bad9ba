#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/config.h"

namespace muster {

// Room that an administrator has set aside for a period. Users know it as a reservation; in the code that
// word is kept for what the scheduler holds for a waiting job.
struct Booking {
  struct Part {
    std::string node;
    std::optional<Gpus> gpus;  // With their share of the node. If absent, all of it.
  };

  std::string name;
  Instant start;
  Instant end;
  Audience open_to;  // Nobody, for maintenance.
  std::vector<Part> parts;
  std::string gpu_type;  // If it asked for GPUs of one model.
  std::string by;
};

// Either nodes or GPUs; either an audience or maintenance.
struct BookingRequest {
  std::string name;
  std::optional<Instant> start;  // If absent, now.
  Duration duration{};
  HostList nodes;
  Gpus gpus;
  std::string gpu_type;
  std::vector<std::string> users;
  std::vector<std::string> queues;
  bool maintenance = false;
};

}  // namespace muster
