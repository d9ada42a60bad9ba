#include "server/headroom.h"

#include <fmt/core.h>

#include "model/text.h"
#include "os/log.h"
#include "os/memory.h"
#include "protocol/refusal.h"

namespace muster::server {

std::unexpected<Error> Headroom::refuse(const std::string& how, std::string_view setting, Instant now) {
  ++refusals_;
  if (std::chrono::abs(now - logged_at_) >= 1min) {
    logged_at_ = now;
    os::warn("putting submissions off, since {}: see `{}`", how, setting);
  }
  return fail(ErrorCode::kUnavailable, "the server is full: " + how,
              fmt::format("{}; try again when jobs have ended, or have an administrator raise `{}`",
                          protocol::kNothingSubmitted, setting));
}

Result<> Headroom::check(const control::Cluster& cluster, Instant now) {
  const Config& config = cluster.config();
  if (cluster.live_jobs() >= config.max_jobs)
    return refuse(fmt::format("it holds {}", counted(cluster.live_jobs(), "job")), "max_jobs", now);
  if (now >= measured_at_ + 1s || now < measured_at_) measure(config, now);
  if (resident_ <= most_) return {};
  return refuse(fmt::format("it uses more than {} of memory", to_text(most_)), "max_memory", now);
}

void Headroom::measure(const Config& config, Instant now) {
  measured_at_ = now;
  most_ = config.max_memory ? *config.max_memory : os::memory_allowed() / 2;
  if (os::resident_memory() > most_) os::return_free_memory();
  resident_ = os::resident_memory();
}

}  // namespace muster::server
