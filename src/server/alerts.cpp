#include "server/alerts.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <utility>

#include "format/records.h"
#include "net/crypto.h"
#include "net/web.h"
#include "os/clock.h"
#include "os/log.h"
#include "os/process.h"
#include "os/random.h"

namespace muster::server {
namespace {

constexpr std::size_t kLongestQueue = 10'000;
constexpr int kTries = 10;  // The pauses double from a second, and so span 8 minutes.

std::string json_of(const Alert& alert) { return format::to_json(alert, format::JsonWriter::Style::kPublic); }

net::WebCall::Request webhook_request(const AlertReceiver& receiver, const Alert& alert) {
  const std::string body = json_of(alert);
  const std::string time = std::to_string(os::now().time_since_epoch() / 1s);
  const std::string signature = net::hmac_sha256(receiver.secret, time + "." + body);
  return {.url = receiver.url,
          .headers = {{"Content-Type", "application/json"},
                      {"Muster-Signature", fmt::format("t={},sha256={}", time, signature)}},
          .body = body,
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
    if (config_.url.empty()) {
      running_.emplace(
          loop_, command_call(config_, *queue_.front()),
          [this](const net::Script::Outcome& outcome) { outcome.succeeded ? go_on() : retry(outcome.text); });
      return;
    }
    posting_.emplace(loop_, webhook_request(config_, *queue_.front()),
                     [this](const Result<net::HttpMessage>& answer) {
                       if (answer && answer->status / 100 == 2) {
                         go_on();
                       } else {
                         retry(answer ? fmt::format("status {}", answer->status) : answer.error().message);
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
  std::optional<net::Script> running_;
  std::optional<net::WebCall> posting_;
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
  for (const BudgetStatus& budget : changes.budget_news) {
    os::warn("{}", budget.text());
    send(alert_about(budget));
  }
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
