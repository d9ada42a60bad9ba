#include "server/events.h"

#include <fmt/core.h>

#include <utility>

#include "format/api_cluster.h"

namespace muster::server {
namespace {

template <class T>
std::string event(std::string_view kind, const T& view) {
  return fmt::format("event: {}\ndata: {}\n\n", kind,
                     format::to_json(view, format::JsonWriter::Style::kPublic));
}

}  // namespace

Events::Events(net::Loop& loop, const Engine& engine, JobReader& jobs)
    : engine_(engine), jobs_(jobs), rest_(loop), ticker_(loop) {
  keep_alive();
}

Result<> Events::subscribe(const net::ExchangePtr& exchange, std::span<const JobRef> jobs, Warrant warrant) {
  std::string present;
  for (const JobRef& ref : jobs) {
    const Result<JobPtr> job = jobs_.find(ref);
    MUSTER_TRY(job);
    present += event("job", jobs_.view_of(**job));
  }
  open(exchange, present, {.jobs = {jobs.begin(), jobs.end()}, .warrant = std::move(warrant)});
  if (jobs.empty()) to_everything_.insert(exchange);
  for (const JobRef& ref : jobs) to_job_[ref].insert(exchange);
  return {};
}

void Events::subscribe_briefly(const net::ExchangePtr& exchange, Warrant warrant) {
  open(exchange, "", {.warrant = std::move(warrant)});
  to_hints_.insert(exchange);
}

void Events::open(const net::ExchangePtr& exchange, const std::string& present, Subscriber subscriber) {
  exchange->begin_stream({{"Content-Type", "text/event-stream"}, {"Cache-Control", "no-store"}});
  exchange->send(": connected\n\n" + present);
  exchange->on_hang_up([this, weak = std::weak_ptr(exchange)] { unsubscribe(weak.lock()); });
  subscriber.sight = subscriber.warrant().value_or(Sight{.is_unlimited = false});
  subscribers_[exchange] = std::move(subscriber);
}

void Events::hint() {
  is_resting_ = std::exchange(has_news_, false);
  if (!is_resting_) return;
  for (const net::ExchangePtr& exchange : to_hints_) send(exchange, "event: change\ndata: {}\n\n");
  rest_.after(1s, [this] { hint(); });
}

void Events::publish(const Changes& changes) {
  if (subscribers_.empty()) return;
  has_news_ |= !to_hints_.empty() && !changes.empty();
  if (!is_resting_) hint();
  for (const JobPtr& job : changes.jobs) {
    publish(*job);
    if (job->array && job->ended()) publish_unmade_elements(*job);
  }
  for (const NodePtr& node : to_everything_.empty() ? std::span<const NodePtr>() : changes.nodes) {
    const Result<control::NodeStatus> status = engine_.cluster().node(node->name);
    if (!status) continue;
    const std::string text = event("node", api::view_of(*node, status->use, status->tasks, {}));
    for (const net::ExchangePtr& exchange : to_everything_) send(exchange, text);
  }
  for (const net::ExchangePtr& exchange : std::exchange(too_slow_, {})) {
    unsubscribe(exchange);
    exchange->abort();
  }
}

void Events::publish(const Job& job) {
  std::string text;
  const auto send_to = [&](const std::set<net::ExchangePtr>& listeners) {
    if (text.empty() && !listeners.empty()) text = event("job", jobs_.view_of(job));
    for (const net::ExchangePtr& exchange : listeners) {
      if (subscribers_.at(exchange).sight.takes_in(job)) send(exchange, text);
    }
  };
  const auto send_to_followers_of = [&](const JobRef& ref) {
    if (const auto followers = to_job_.find(ref); followers != to_job_.end()) send_to(followers->second);
  };
  send_to(to_everything_);
  send_to_followers_of({.id = job.id});
  if (job.element) send_to_followers_of(job.ref());
}

// They end with their array, and have no record of their own that could change.
void Events::publish_unmade_elements(const Job& array) {
  for (auto entry = to_job_.upper_bound({.id = array.id});
       entry != to_job_.end() && entry->first.id == array.id; ++entry) {
    const auto position = element_position(array, entry->first.index.value_or(0));
    if (!position || array.array->has_made(*position)) continue;
    const Result<JobPtr> element = jobs_.find(entry->first);
    if (!element) continue;
    for (const net::ExchangePtr& exchange : entry->second)
      send(exchange, event("job", jobs_.view_of(**element)));
  }
}

void Events::send(const net::ExchangePtr& exchange, const std::string& event) {
  constexpr std::size_t kLongestBacklog = std::size_t{32} << 20;
  if (exchange->backlog() > kLongestBacklog) {
    too_slow_.insert(exchange);
  } else {
    exchange->send(event);
  }
}

void Events::unsubscribe(const net::ExchangePtr& exchange) {
  const auto subscriber = subscribers_.extract(exchange);
  if (!subscriber) return;
  to_everything_.erase(exchange);
  to_hints_.erase(exchange);
  for (const JobRef& ref : subscriber.mapped().jobs) {
    const auto followers = to_job_.find(ref);
    if (followers == to_job_.end()) continue;
    followers->second.erase(exchange);
    if (followers->second.empty()) to_job_.erase(followers);
  }
}

void Events::review() {
  std::vector<net::ExchangePtr> unwarranted;
  for (auto& [exchange, subscriber] : subscribers_) {
    std::optional<Sight> sight = subscriber.warrant();
    sight ? static_cast<void>(subscriber.sight = std::move(*sight)) : unwarranted.push_back(exchange);
  }
  for (const net::ExchangePtr& exchange : unwarranted) {
    unsubscribe(exchange);
    exchange->abort();
  }
}

// Lets a client tell a quiet cluster from a dead connection.
void Events::keep_alive() {
  review();
  for (const auto& [exchange, subscriber] : subscribers_) send(exchange, ":\n\n");
  ticker_.after(15s, [this] { keep_alive(); });
}

}  // namespace muster::server
