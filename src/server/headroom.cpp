#include "server/headroom.h"

#include <fmt/core.h>

#include "model/text.h"
#include "os/memory.h"
#include "protocol/refusal.h"

namespace muster::server {
namespace {

std::unexpected<Error> full(const std::string& how, std::string_view setting) {
  return fail(ErrorCode::kUnavailable, "the server is full: " + how,
              fmt::format("{}; try again when jobs have ended, or have an administrator raise `{}`",
                          protocol::kNothingSubmitted, setting));
}

}  // namespace

Result<> Headroom::check(const control::Cluster& cluster, Instant now) {
  const Config& config = cluster.config();
  if (cluster.live_jobs() >= config.max_jobs)
    return full(fmt::format("it holds {}", counted(cluster.live_jobs(), "job")), "max_jobs");
  if (now >= measured_at_ + 1s || now < measured_at_) measure(config, now);
  if (resident_ <= most_) return {};
  return full(fmt::format("it uses more than {} of memory", to_text(most_)), "max_memory");
}

void Headroom::measure(const Config& config, Instant now) {
  measured_at_ = now;
  most_ = config.max_memory ? *config.max_memory : os::memory_allowed() / 2;
  if (os::resident_memory() > most_) os::return_free_memory();
  resident_ = os::resident_memory();
}

}  // namespace muster::server
