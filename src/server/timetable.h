#pragma once

#include "net/loop.h"
#include "server/engine.h"

namespace muster::server {

// Tells the core when a schedule's turn has come, and what its time zone says.
class Timetable {
 public:
  Timetable(net::Loop& loop, Engine& engine) : engine_(engine), alarm_(loop) { start_over(); }

  void follow(const Changes& changes);
  void start_over();

 private:
  void look();

  Engine& engine_;
  net::Timer alarm_;
};

}  // namespace muster::server
