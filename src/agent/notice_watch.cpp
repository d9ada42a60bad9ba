#include "agent/notice_watch.h"

#include <fmt/core.h>

#include <algorithm>

#include "format/dates.h"
#include "format/units.h"
#include "os/clock.h"
#include "os/log.h"
#include "protocol/openid.h"

namespace muster::agent {
namespace {

using Request = net::WebCall::Request;

// GCP's and Azure's. AWS gives two minutes.
constexpr Duration kShortNotice = 30s;

Request request_to(const NoticeSource& source, std::string_view path, net::Headers headers) {
  // Azure's first answer may take two minutes.
  return {.url = source.url.substr(0, source.url.find_last_not_of('/') + 1).append(path),
          .headers = std::move(headers),
          .timeout = source.cloud == Cloud::kAzure ? 150s : 5s,
          .is_direct = true};
}

Request key_request(const NoticeSource& source) {
  if (source.cloud == Cloud::kAzure)
    return request_to(source, "/metadata/instance/compute/name?api-version=2021-02-01&format=text",
                      {{"Metadata", "true"}});
  Request request =
      request_to(source, "/latest/api/token", {{"X-aws-ec2-metadata-token-ttl-seconds", "21600"}});
  request.method = "PUT";
  return request;
}

Request poll_request(const NoticeSource& source, const std::string& key) {
  if (source.cloud == Cloud::kAws)
    return request_to(source, "/latest/meta-data/spot/instance-action", {{"X-aws-ec2-metadata-token", key}});
  if (source.cloud == Cloud::kGcp)
    return request_to(source, "/computeMetadata/v1/instance/preempted", {{"Metadata-Flavor", "Google"}});
  return request_to(source, "/metadata/scheduledevents?api-version=2020-07-01", {{"Metadata", "true"}});
}

// A notice is worth heeding even if its time can't be read.
Instant time_in(const format::Value& notice, std::string_view key, Instant now) {
  const Result<format::Date> date = format::parse_date(protocol::text_in(notice, key));
  return date ? date->at : now + kShortNotice;
}

}  // namespace

std::optional<Instant> reclaim_in(Cloud cloud, std::string_view answer, std::string_view own_name,
                                  Instant now) {
  if (cloud == Cloud::kGcp)
    return format::trimmed(answer) == "TRUE" ? std::optional(now + kShortNotice) : std::nullopt;
  const format::Value document = format::parse_json(answer).value_or(format::Value{});
  if (cloud == Cloud::kAws)
    return protocol::text_in(document, "action").empty() ? std::nullopt
                                                         : std::optional(time_in(document, "time", now));
  const format::Value* events = document.find("Events");
  for (const format::Value& event : events == nullptr ? std::span<const format::Value>() : events->items) {
    const std::string type = protocol::text_in(event, "EventType");
    const format::Value* machines = event.find("Resources");
    if ((type == "Preempt" || type == "Terminate") && machines != nullptr &&
        std::ranges::count(machines->items, own_name, &format::Value::text) > 0)
      return time_in(event, "NotBefore", now);
  }
  return std::nullopt;
}

void NoticeWatch::follow(const std::optional<NoticeSource>& source) {
  if (std::exchange(source_, source) == source) return;
  call_.reset();
  pause_.cancel();
  key_.reset();
  if (source_ && !reclaim_at_) poll();
}

void NoticeWatch::poll() {
  if (source_->cloud == Cloud::kGcp || key_) {
    call_.emplace(loop_, poll_request(*source_, key_.value_or("")),
                  std::bind_front(&NoticeWatch::take_answer, this));
  } else {
    call_.emplace(loop_, key_request(*source_), std::bind_front(&NoticeWatch::take_key, this));
  }
}

void NoticeWatch::take_key(const Result<net::HttpMessage>& answer) {
  if (answer && answer->status == 200) key_ = format::trimmed(answer->body);
  key_ ? poll() : poll_later(answer);
}

void NoticeWatch::take_answer(const Result<net::HttpMessage>& answer) {
  const int status = answer ? answer->status : 0;
  if (status == 401) key_.reset();
  if (status == 200) reclaim_at_ = reclaim_in(source_->cloud, answer->body, key_.value_or(""), os::now());
  if (!reclaim_at_) {
    poll_later(answer);
    return;
  }
  os::warn("the cloud takes this machine back at {}", os::local_time(*reclaim_at_));
  on_notice_();
}

void NoticeWatch::poll_later(const Result<net::HttpMessage>& last) {
  const bool is_usual = last && (last->status == 200 || last->status == 401 ||
                                 (last->status == 404 && key_ && source_->cloud == Cloud::kAws));
  if (!std::exchange(has_complained_, !is_usual) && !is_usual)
    os::warn("can't ask {} for spot notices: {}", source_->url,
             last ? fmt::format("HTTP {}", last->status) : last.error().message);
  pause_.after(source_->cloud == Cloud::kAws ? 5s : 1s, [this] { poll(); });
}

}  // namespace muster::agent
