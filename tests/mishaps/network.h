#pragma once

#include <map>
#include <string>

#include "net/stream.h"
#include "timeline.h"

namespace muster::testing {

// Stands in for net/stream.cpp. As with TCP, bytes arrive in order or not at all, however late. Unlike with
// TCP, a message between agent and server may arrive twice.
struct Network {
  struct Door {
    Process* process = nullptr;
    net::Listener::OnStream on_stream;
  };

  Network();
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  ~Network();

  std::map<std::string, Instant> cut_until;  // By host.
  std::map<std::string, Door> doors;         // By socket path, or by host for TCP.
  // While this is set, a process that ends says no goodbye, as when its machine loses power.
  bool is_silent = false;
  std::int64_t duplicates = 0;
};

}  // namespace muster::testing
