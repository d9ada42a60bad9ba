#pragma once

#include <map>
#include <string>

#include "model/audit.h"
#include "server/engine.h"

namespace muster::server {

// Writes the audit trail. A record goes into the commit that is being put together, so one that is written in
// the same turn of the loop as its change is stored with that change or not at all.
class Auditor {
 public:
  Auditor(net::Loop& loop, Engine& engine) : engine_(engine), minute_(loop) {}

  // Anyone can be refused, so beyond a number each minute refusals are only counted.
  void write(AuditRecord record);

 private:
  [[nodiscard]] bool has_room_for(const AuditRecord& refusal);
  void sum_up();

  Engine& engine_;
  std::map<std::pair<std::string, std::string>, std::int64_t> tallies_;  // By user and by where from.
  net::Timer minute_;
};

}  // namespace muster::server
