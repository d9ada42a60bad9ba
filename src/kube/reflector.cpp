#include "kube/reflector.h"

#include <fmt/core.h>

#include <utility>

#include "os/clock.h"
#include "os/log.h"

namespace muster::kube {
namespace {

constexpr int kPage = 500;
// The server ends a watch after this long, so a longer silence means that the connection is dead.
constexpr Duration kWatchFor = 1min;
constexpr std::size_t kLongestEvent = std::size_t{64} << 20;
constexpr std::string_view kUnwanted = "managedFields";  // Often half of an object.

}  // namespace

Reflector::Reflector(net::Loop& loop, Api& api, Kind kind, Hooks hooks)
    : api_(api), kind_(std::move(kind)), hooks_(std::move(hooks)), pause_(loop) {
  kind_.path += kind_.field_selector.empty()
                    ? "?"
                    : fmt::format("?fieldSelector={}&", net::url_encode(kind_.field_selector));
  go_on();
}

void Reflector::hurry() {
  if (state_ == State::kRefused && std::exchange(is_paused_, false))
    pause_.after(std::max<Duration>(began_ + 1s - os::now(), 0s), [this] { go_on(); });
}

void Reflector::start_over() {
  wants_a_list_ = true;
  // A watch that is quiet would notice only at its end. It is left to run out, and is not listened to.
  if (state_ != State::kCurrent) return;
  pause_.cancel();
  go_on();
}

void Reflector::go_on() {
  is_paused_ = false;
  began_ = os::now();
  if (std::exchange(wants_a_list_, false)) version_.clear();
  if (!version_.empty()) {
    watch();
    return;
  }
  ++listings_;
  if (state_ == State::kCurrent) set_state(State::kListing);
  list("");
}

void Reflector::list(const std::string& page) {
  api_.send({.path = fmt::format("{}limit={}&continue={}", kind_.path, kPage, net::url_encode(page))},
            [this](const Answer& answer) { take_page(answer); });
}

void Reflector::take_page(const Answer& answer) {
  const Result<format::Value> page = format::parse_json_without(answer.body, kUnwanted);
  if (!answer.is_ok() || !page || Json(*page)["metadata"]["resourceVersion"].text().empty()) {
    fail(answer.is_ok() ? Answer{.body = "its answer is not a list of Kubernetes"} : answer);
    return;
  }
  for (const Json object : Json(*page)["items"].items()) take_object(object);
  const Json metadata = Json(*page)["metadata"];
  if (const std::string& next = metadata["continue"].text(); !next.empty()) {
    list(next);
    return;
  }
  drop_unlisted();
  version_ = metadata["resourceVersion"].text();
  go_on();
}

void Reflector::drop_unlisted() {
  std::erase_if(known_, [&](const auto& entry) {
    if (entry.second != listings_) hooks_.on_gone(entry.first);
    return entry.second != listings_;
  });
}

void Reflector::watch() {
  unread_.clear();
  api_.stream(
      fmt::format("{}watch=1&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}", kind_.path,
                  kWatchFor / 1s, net::url_encode(version_)),
      kWatchFor + 15s,
      [this, listing = listings_](std::string_view bytes) {
        return listing == listings_ && take_bytes(bytes);
      },
      [this, listing = listings_](const Answer& answer) {
        if (listing != listings_) return;
        // One that ends at once, however politely, must not be followed by another at once.
        const bool has_lasted = os::now() >= began_ + 1s;
        if (has_lasted) failures_ = 0;
        if (!answer.is_ok()) {
          fail(answer);
          return;
        }
        if (version_.empty()) set_state(State::kListing);
        pause_.after(has_lasted ? 0s : pause_after(++failures_, 5s), [this] { go_on(); });
      });
}

bool Reflector::take_bytes(std::string_view bytes) {
  if (wants_a_list_) return false;
  set_state(State::kCurrent);
  std::size_t end = bytes.find('\n');
  for (; end != std::string_view::npos; end = bytes.find('\n')) {
    unread_ += bytes.substr(0, end);
    bytes.remove_prefix(end + 1);
    const Result<format::Value> event = format::parse_json_without(std::exchange(unread_, {}), kUnwanted);
    if (!event) version_.clear();
    if (!event || !take_event(*event)) return false;
  }
  unread_ += bytes;
  if (unread_.size() > kLongestEvent) version_.clear();
  return !version_.empty();
}

bool Reflector::take_event(Json event) {
  const std::string& type = event["type"].text();
  const Json object = event["object"];
  // It is 410 as a rule. After any other, too, a list is the safe way to go on.
  version_ = type == "ERROR" ? "" : object["metadata"]["resourceVersion"].text();
  if (type == "ADDED" || type == "MODIFIED") take_object(object);
  if (type != "DELETED") return !version_.empty();
  take_object(object);  // Its last state may say how it ended.
  known_.erase(key_of(object));
  hooks_.on_gone(key_of(object));
  return true;
}

void Reflector::take_object(Json object) {
  const std::string key = key_of(object);
  known_[key] = listings_;
  hooks_.on_object(key, object);
}

std::string Reflector::key_of(Json object) const {
  const Json metadata = object["metadata"];
  if (kind_.goes_by_uid) return metadata["uid"].text();
  const std::string& space = metadata["namespace"].text();
  return space.empty() ? metadata["name"].text() : space + "/" + metadata["name"].text();
}

void Reflector::fail(const Answer& answer) {
  const bool is_refused = answer.status == 403 || answer.status == 404;
  // 504 is for a version that the server has not reached, as after its store was restored.
  if (is_refused || answer.status == 410 || answer.status == 504) version_.clear();
  if (answer.status == 404 && kind_.is_custom) {
    ++listings_;
    drop_unlisted();
    set_state(State::kRefused, fmt::format("the cluster has no {}", kind_.name));
  } else if (answer.status == 410) {
    set_state(State::kListing);
  } else {
    std::string why = fmt::format("cannot read {}: {}", kind_.name, answer.why());
    if (is_refused && why != trouble_) os::warn("Kubernetes: {}", why);
    set_state(is_refused ? State::kRefused : State::kBroken, std::move(why));
  }
  is_paused_ = true;
  pause_.after(pause_after(++failures_, is_refused ? 30s : 2s), [this] { go_on(); });
}

void Reflector::set_state(State state, std::string trouble) {
  trouble_ = std::move(trouble);
  has_answered_ |= state == State::kCurrent || state == State::kRefused;
  if (std::exchange(state_, state) != state) hooks_.on_state();
}

}  // namespace muster::kube
