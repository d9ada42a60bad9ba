#pragma once

#include <functional>
#include <optional>
#include <string>

#include "model/pool.h"
#include "net/web.h"

namespace muster::agent {

// Asks a cloud's metadata service whether the machine is about to be taken back. It asks only where the
// server has told it to, and stops at the first notice.
class NoticeWatch {
 public:
  NoticeWatch(net::Loop& loop, std::function<void()> on_notice)
      : loop_(loop), on_notice_(std::move(on_notice)), pause_(loop) {}

  void follow(const std::optional<NoticeSource>& source);
  [[nodiscard]] std::optional<Instant> reclaim_at() const { return reclaim_at_; }

 private:
  void poll();
  void take_key(const Result<net::HttpMessage>& answer);
  void take_answer(const Result<net::HttpMessage>& answer);
  void poll_later(const Result<net::HttpMessage>& last);

  net::Loop& loop_;
  std::function<void()> on_notice_;
  std::optional<NoticeSource> source_;
  std::optional<std::string> key_;  // AWS's token, or this machine's name at Azure.
  std::optional<Instant> reclaim_at_;
  bool has_complained_ = false;
  std::optional<net::WebCall> call_;
  net::Timer pause_;
};

// When the machine will go, if that answer to a poll says so.
[[nodiscard]] std::optional<Instant> reclaim_in(Cloud cloud, std::string_view answer,
                                                std::string_view own_name, Instant now);

}  // namespace muster::agent
