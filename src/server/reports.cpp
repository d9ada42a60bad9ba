#include "server/reports.h"

#include <sys/resource.h>
#include <unistd.h>

namespace muster::server {

Result<> Reports::run(const Call& call, Work work, const char* media_type) {
  net::Seat seat = seats_.take(call.caller.actor.user.name);
  if (!seat)
    return fail(ErrorCode::kUnavailable, "too many reports are waiting to be made",
                "try again when one has ended");
  const auto has_left = std::make_shared<std::atomic<bool>>();
  call.exchange->on_hang_up([has_left] { *has_left = true; });
  worker_.run(
      [this, has_left, work = std::move(work)]() mutable -> Result<std::string> {
        constexpr int kMeekest = 19;
        ::setpriority(PRIO_PROCESS, ::gettid(), kMeekest);  // On Linux, of this thread alone.
        Result<store::Store> store = store::Store::open_for_reading(store_, 1min);
        MUSTER_TRY(store);
        return work(*store, [&] { return is_open_ && !*has_left; });
      },
      [call, media_type, seat = std::move(seat)](const Result<std::string>& text) {
        if (!text) {
          call.refuse(text.error());
        } else if (media_type == nullptr) {
          call.reply_json(*text);
        } else {
          call.exchange->respond(200, *text,
                                 {{"Content-Type", media_type}, {"X-Content-Type-Options", "nosniff"}});
        }
      });
  return {};
}

}  // namespace muster::server
