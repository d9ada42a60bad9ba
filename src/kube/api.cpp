#include "kube/api.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "format/config_file.h"
#include "format/units.h"
#include "kube/json.h"
#include "model/version.h"
#include "os/clock.h"

namespace muster::kube {
namespace {

constexpr Duration kPatience = 70s;  // The API server gives up after a minute.
constexpr Duration kIdleFor = 30s;   // Well before it, or a load balancer, hangs up.

}  // namespace

std::string path_of(std::string_view space, std::string_view kind, std::string_view name,
                    std::string_view group) {
  return fmt::format("{}/namespaces/{}/{}{}{}", group, net::url_encode(space), kind, name.empty() ? "" : "/",
                     net::url_encode(name));
}

Duration pause_after(int failures, Duration most) {
  return std::min<Duration>(125ms * (1 << std::clamp(failures, 1, 20)), most);
}

bool Answer::is_from_a_budget() const {
  return (status == 429 || status == 500) &&
         (body.contains("DisruptionBudget") || body.contains("disruption budget"));
}

std::string Answer::why() const {
  constexpr std::size_t kLongest = 500;
  if (status == 0) return body;
  const format::Value parsed = format::parse_json(body).value_or(format::Value{});
  const std::string& message = Json(parsed)["message"].text();
  return fmt::format(
      "{} ({})", message.empty() ? net::status_text(status) : std::string_view(message).substr(0, kLongest),
      status);
}

Api::Api(net::Loop& loop, Access access)
    : loop_(loop), access_(std::move(access)), credentials_(loop, access_), alarm_(loop) {}

Api::~Api() { close_idle(); }

void Api::send(Request request, Done done) {
  queue_.emplace_back(std::move(request), kPatience, nullptr, std::move(done));
  wake();
}

void Api::stream(std::string path, Duration patience, OnBytes on_bytes, Done done) {
  queue_.emplace_front(Request{.path = std::move(path)}, patience, std::move(on_bytes), std::move(done));
  wake();
}

void Api::wake(Duration after) {
  if (std::exchange(is_woken_, true)) return;
  alarm_.after(after, [this] {
    is_woken_ = false;
    pump();
  });
}

void Api::pump() {
  if (queue_.empty() || is_renewing_) return;
  if (const Instant now = os::now(); now < paused_until_) {
    wake(std::min<Duration>(paused_until_ - now, 1s));
    return;
  }
  if (!credentials_.are_good()) {
    renew_credentials();
    return;
  }
  while (!queue_.empty() && (queue_.front().on_bytes || in_flight_ < most_connections_)) {
    under_way_.splice(under_way_.begin(), queue_, queue_.begin());
    begin(under_way_.begin());
  }
}

void Api::renew_credentials() {
  is_renewing_ = true;
  credentials_.renew([this, before = credentials_.trust()](const Result<>& renewed) {
    is_renewing_ = false;
    if (credentials_.trust() != before) close_idle();
    wake();
    if (renewed) return;
    paused_until_ = os::now() + 1s;
    for (Errand& errand : std::exchange(queue_, {}))
      errand.done({.body = to_text(renewed.error()), .may_have_arrived = false});
  });
}

net::StreamPtr Api::take_idle() {
  for (const Instant now = os::now(); !idle_.empty() && idle_.front().first + kIdleFor < now;
       idle_.pop_front())
    idle_.front().second->close();
  if (idle_.empty()) return nullptr;
  net::StreamPtr latest = std::move(idle_.back().second);
  idle_.pop_back();
  return latest;
}

void Api::close_idle() {
  for (const auto& [since, stream] : std::exchange(idle_, {})) stream->close();
}

void Api::begin(Errands::iterator errand) {
  const Request& request = errand->request;
  net::HttpMessage message{
      .method = request.method,
      .target = access_.prefix + request.path,
      .headers = {{"Host", format::host_port_text({.host = access_.host, .port = access_.port})},
                  {"User-Agent", fmt::format("muster/{}", version())},
                  {"Accept", "application/json"}},
      .body = request.body};
  if (!request.body.empty()) message.headers.emplace_back("Content-Type", request.content_type);
  if (!credentials_.token().empty())
    message.headers.emplace_back("Authorization", "Bearer " + credentials_.token());

  net::HttpCall::Handlers handlers{.on_done = [this, errand](Result<net::HttpMessage> response) {
    conclude(errand, std::move(response));
  }};
  if (errand->on_bytes) {
    handlers.on_piece = [this, errand](const net::HttpMessage& piece) {
      if (!errand->on_bytes(piece.body)) conclude(errand, net::HttpMessage{.status = piece.status});
    };
  } else {
    ++in_flight_;
    handlers.on_idle = [this, trust = credentials_.trust()](net::StreamPtr stream) {
      if (trust == credentials_.trust()) idle_.emplace_back(os::now(), std::move(stream));
    };
  }
  errand->call.emplace(
      loop_, net::Endpoint{.host = access_.host, .port = access_.port, .trust = credentials_.trust()},
      message, errand->patience, std::move(handlers), errand->on_bytes ? nullptr : take_idle());
}

// After a 401 or a 429, nothing has been carried out.
bool Api::tries_again(Errand& errand, const Answer& answer, std::string_view retry_after) {
  if (answer.status == 401) {
    credentials_.doubt();
    return !std::exchange(errand.was_refused, true) && !credentials_.are_good();
  }
  if (answer.status != 429 || answer.is_from_a_budget()) return false;
  // It also answers so for a resource whose cache is not ready, which must not hold up the others for long.
  const Duration pause = 1s * format::parse_integer(retry_after, 1, 60).value_or(1);
  paused_until_ = std::max(paused_until_, os::now() + pause);
  return !std::exchange(errand.was_refused, true);
}

void Api::conclude(Errands::iterator errand, Result<net::HttpMessage> response) {
  if (!errand->on_bytes) --in_flight_;
  const bool was_connected = errand->call && errand->call->connected();
  errand->call.reset();
  const Answer answer = response
                            ? Answer{.status = response->status, .body = std::move(response->body)}
                            : Answer{.body = response.error().message, .may_have_arrived = was_connected};
  if (!response) close_idle();  // They are likely as dead.
  if (response && tries_again(*errand, answer, response->header("Retry-After"))) {
    queue_.splice(queue_.begin(), under_way_, errand);
  } else {
    Done done = std::move(errand->done);
    under_way_.erase(errand);
    done(answer);
  }
  pump();
}

}  // namespace muster::kube
