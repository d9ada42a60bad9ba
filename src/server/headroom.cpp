#include "server/headroom.h"

#include <fmt/core.h>

#include "model/text.h"
#include "os/log.h"
#include "os/memory.h"
#include "protocol/refusal.h"

namespace muster::server {

Result<> Headroom::check(const control::Cluster& cluster, Instant now) {
  const std::string why = why_full(cluster, now);
  if (why.empty()) return {};
  ++refusals_;
  if (std::chrono::abs(now - logged_at_) >= 1min) {
    logged_at_ = now;
    os::warn("putting submissions off, since {}", why);
  }
  return fail(ErrorCode::kUnavailable, "the server is full: " + why,
              fmt::format("{}; try again when jobs have ended, or have an administrator raise that",
                          protocol::kNothingSubmitted));
}

std::string Headroom::why_full(const control::Cluster& cluster, Instant now) {
  const Config& config = cluster.config();
  if (cluster.live_jobs() >= config.max_jobs)
    return fmt::format("it holds {} (`max_jobs`)", counted(cluster.live_jobs(), "job"));
  if (now >= measured_at_ + 1s || now < measured_at_) measure(config, now);
  return resident_ <= most_ ? ""
                            : fmt::format("it uses more than {} of memory (`max_memory`)", to_text(most_));
}

void Headroom::measure(const Config& config, Instant now) {
  measured_at_ = now;
  most_ = config.max_memory ? *config.max_memory : os::memory_allowed() / 2;
  if (os::resident_memory() > most_) os::return_free_memory();
  resident_ = os::resident_memory();
}

}  // namespace muster::server
