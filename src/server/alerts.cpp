#include "server/alerts.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <utility>

#include "format/records.h"
#include "net/crypto.h"
#include "net/script.h"
#include "os/clock.h"
#include "os/log.h"
#include "os/process.h"
#include "os/random.h"

namespace muster::server {
namespace {

constexpr std::size_t kLongestQueue = 10'000;
constexpr int kTries = 10;  // The pauses double from a second, and so span 8 minutes.

std::string json_of(const Alert& alert) { return format::to_json(alert, format::JsonWriter::Style::kPublic); }

// A line of curl's configuration. Requires: the value has no line break.
std::string option(std::string_view name, std::string_view value) {
  std::string line = fmt::format("{} = \"", name);
  for (const char letter : value) {
    if (letter == '"' || letter == '\\') line += '\\';
    line += letter;
  }
  return line + "\"\n";
}

// curl knows proxies and certificate authorities. It is told all on its input, since a URL may hold a secret.
net::Script::Call webhook_call(const AlertReceiver& receiver, const Alert& alert) {
  const std::string body = json_of(alert);
  const std::string time = std::to_string(os::now().time_since_epoch() / 1s);
  const std::string signature = net::hmac_sha256(receiver.secret, time + "." + body);
  return {.words = {"curl", "--disable", "--silent", "--show-error", "--globoff", "--output", "/dev/null",
                    "--write-out", "status %{http_code}", "--config", "-"},
          .env = os::environment(),
          .input = option("url", receiver.url) + option("header", "Content-Type: application/json") +
                   option("header", "Expect:") +
                   option("header", fmt::format("Muster-Signature: t={},sha256={}", time, signature)) +
                   option("data-raw", body),
          .timeout = receiver.timeout};
}

net::Script::Call command_call(const AlertReceiver& receiver, const Alert& alert) {
  Environment env = os::environment();
  env["MUSTER_EVENT"] = format::name_of(alert.event);
  env["MUSTER_TEXT"] = os::printable(alert.text);
  env["MUSTER_JOB_ID"] = alert.job ? to_text(*alert.job) : "";
  env["MUSTER_JOB_USER"] = alert.user;
  env["MUSTER_NODE"] = alert.node;
  return {.words = receiver.command.words,
          .env = std::move(env),
          .input = json_of(alert) + "\n",
          .timeout = receiver.timeout};
}

}  // namespace

class Alerts::Receiver {
 public:
  Receiver(net::Loop& loop, AlertReceiver config, std::size_t number)
      : loop_(loop), config_(std::move(config)), number_(number), pause_(loop) {}

  void offer(const std::shared_ptr<const Alert>& alert) {
    if (!is_wanted(config_, alert->event)) return;
    if (queue_.size() >= kLongestQueue) {
      if (!std::exchange(is_overflowing_, true))
        os::warn("alert receiver {} is {} behind, so new ones are dropped", number_, kLongestQueue);
      return;
    }
    queue_.push_back(alert);
    if (queue_.size() == 1) pause_.after(0s, [this] { send_first(); });
  }

 private:
  void send_first() {
    const bool is_webhook = !config_.url.empty();
    sending_.emplace(loop_, (is_webhook ? webhook_call : command_call)(config_, *queue_.front()),
                     [this, is_webhook](const net::Script::Outcome& outcome) {
                       if (outcome.succeeded && (!is_webhook || outcome.text.starts_with("status 2"))) {
                         go_on();
                       } else {
                         retry(outcome.text);
                       }
                     });
  }

  void retry(const std::string& why) {
    if (failures_ == 0) os::warn("alert receiver {} failed, and will be tried again: {}", number_, why);
    if (++failures_ < kTries) {
      pause_.after(1s * (1 << (failures_ - 1)), [this] { send_first(); });
      return;
    }
    os::warn("gave up telling alert receiver {} that {}", number_, queue_.front()->text);
    go_on();
  }

  void go_on() {
    queue_.pop_front();
    failures_ = 0;
    is_overflowing_ &= !queue_.empty();
    if (!queue_.empty()) pause_.after(0s, [this] { send_first(); });
  }

  net::Loop& loop_;
  AlertReceiver config_;
  std::size_t number_;  // For the log, which must not show a URL.
  std::deque<std::shared_ptr<const Alert>> queue_;
  int failures_ = 0;
  bool is_overflowing_ = false;
  std::optional<net::Script> sending_;
  net::Timer pause_;
};

Alerts::Alerts(net::Loop& loop, const control::Cluster& cluster) : loop_(loop), cluster_(cluster) {
  for (const NodePtr& node : cluster.all_nodes()) nodes_.emplace(node->name, node);
  configure();
}

Alerts::~Alerts() = default;

void Alerts::configure() {
  auto before = std::exchange(receivers_, {});
  for (std::size_t number = 1; const AlertReceiver& config : cluster_.config().alerts) {
    const std::string key = format::to_json(config, format::JsonWriter::Style::kExact);
    auto kept = before.extract(key);
    receivers_.emplace(key,
                       kept ? std::move(kept.mapped()) : std::make_unique<Receiver>(loop_, config, number));
    ++number;
  }
}

void Alerts::publish(const Changes& changes, const control::JobTable::Snapshot& before) {
  for (const NodePtr& node : changes.nodes) {
    static const Node kUnknown;
    const NodePtr was = std::exchange(nodes_[node->name], node);
    for (Alert& alert : alerts_about(was ? *was : kUnknown, *node)) {
      if (alert.event == AlertKind::kNodeDown || alert.event == AlertKind::kNodeLost)
        told_down_.insert(node->name);
      if (alert.event != AlertKind::kNodeUp || told_down_.erase(node->name) > 0) send(std::move(alert));
    }
  }
  for (const std::string& name : changes.removed_nodes) nodes_.erase(name);
  if (receivers_.empty()) return;
  for (const JobPtr& job : changes.jobs) {
    for (Alert& alert : alerts_about(before.find(job->id).get(), *job)) send(std::move(alert));
  }
}

void Alerts::send(Alert alert) {
  if (receivers_.empty()) return;
  alert.id = os::random_hex(12);
  alert.time = os::now();
  alert.cluster = cluster_.config().slurm.cluster;
  const auto shared = std::make_shared<const Alert>(std::move(alert));
  for (const auto& [key, receiver] : receivers_) receiver->offer(shared);
}

}  // namespace muster::server
