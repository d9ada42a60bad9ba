#include "server/auditor.h"

#include <fmt/core.h>

#include <utility>

#include "os/clock.h"

namespace muster::server {
namespace {

constexpr std::int64_t kRefusalsOfASource = 100;
constexpr std::size_t kSources = 200;
constexpr std::size_t kLongestText = 1024;

}  // namespace

void Auditor::write(AuditRecord record) {
  if (!engine_.writable() || (record.refusal && !has_room_for(record))) return;
  record.time = os::now();
  for (std::string* text : {&record.subject, &record.detail, &record.reason}) {
    if (text->size() > kLongestText) *text = text->substr(0, kLongestText) + "...";
  }
  engine_.audit(std::move(record));
}

bool Auditor::has_room_for(const AuditRecord& refusal) {
  if (tallies_.empty()) minute_.after(1min, [this] { sum_up(); });
  std::pair source(refusal.user, refusal.from);
  if (tallies_.size() >= kSources && !tallies_.contains(source)) source = {"", "many places"};
  return ++tallies_[source] <= kRefusalsOfASource;
}

void Auditor::sum_up() {
  for (const auto& [source, refusals] : std::exchange(tallies_, {})) {
    if (refusals <= kRefusalsOfASource) continue;
    write({.user = source.first,
           .from = source.second,
           .action = "countRefusals",
           .detail = fmt::format("{} more in the last minute", refusals - kRefusalsOfASource)});
  }
}

}  // namespace muster::server
