#include "server/lease.h"

#include <utility>

namespace muster::server {
namespace {

constexpr Duration kTick = 1s;

}  // namespace

Lease::Lease(net::Loop& loop, store::Store store, std::int64_t epoch,
             std::function<void(const Error&)> on_lost)
    : store_(std::move(store)),
      epoch_(epoch),
      on_lost_(std::move(on_lost)),
      ticker_(loop),
      renewer_(std::in_place, loop) {
  ticker_.after(0s, [this] { tick(); });
}

Lease::~Lease() {
  renewer_.reset();
  if (!is_lost_ && store_.is_shared()) std::ignore = store_.renew(epoch_, 0s);
}

void Lease::tick() {
  // By then a standby has it, and our agents should be free to go there.
  if (!renewed_) renewed_ = Clock::now();
  // A loop that has only been busy gets to ask first.
  if (store_.is_shared() && is_in_doubt_ && Clock::now() - *renewed_ >= store::kLease) {
    lose(trouble_);
    return;
  }
  ticker_.after(kTick, [this] { tick(); });
  if (std::exchange(renewing_, true)) return;
  if (!std::exchange(is_in_doubt_, true))
    trouble_ = {.code = ErrorCode::kUnavailable, .message = "the store does not answer"};
  renewer_->run([this] { return store_.renew(epoch_, store::kLease); },
                [this](const Result<bool>& renewed) {
                  renewing_ = false;
                  if (!renewed) {
                    trouble_ = renewed.error();
                  } else if (*renewed) {
                    renewed_ = Clock::now();
                    is_in_doubt_ = false;
                  } else {
                    lose({.code = ErrorCode::kUnavailable,
                          .message = store_.is_shared()
                                         ? "another server has taken the lead, or the store has been restored"
                                         : "the store has been restored from a backup"});
                  }
                });
}

void Lease::lose(const Error& why) {
  ticker_.cancel();
  if (!std::exchange(is_lost_, true)) on_lost_(why);
}

}  // namespace muster::server
