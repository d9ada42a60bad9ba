#include "kube/herald.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "format/units.h"
#include "os/clock.h"
#include "sim/forecast.h"

namespace muster::kube {
namespace {

constexpr Duration kRound = 250ms;
constexpr int kWritesInARound = 25;
constexpr int kLooksInARound = 500;
constexpr Duration kLookEvery = 2s;
constexpr Duration kRenewEvery = 1min;
constexpr std::size_t kMostEventsKept = 5000;
constexpr std::size_t kLongestMessage = 1000;

// Cluster autoscalers add nodes for pods with the first, and leave the others alone.
constexpr const char* kWantsNodes = "Unschedulable";
constexpr const char* kWaits = "Waiting";

// Without its figures, which change all the time.
std::string gist_of(std::string_view text) {
  std::string gist;
  for (const std::string_view word : format::split(text, ' ')) {
    if (!word.empty() && std::isdigit(static_cast<unsigned char>(word.front())) == 0) gist += word;
  }
  return gist;
}

bool wants_nodes(ReasonCode code) {
  return code == ReasonCode::kResources || code == ReasonCode::kTopology ||
         code == ReasonCode::kUnavailable || code == ReasonCode::kPriority;
}

}  // namespace

Event event_for(const PodInfo& pod, bool is_warning, std::string reason, std::string message) {
  return {.space = pod.space,
          .name = pod.name,
          .uid = pod.uid,
          .is_warning = is_warning,
          .reason = std::move(reason),
          .message = std::move(message)};
}

Request request_for(const Event& event, Instant now) {
  return {
      .method = "POST",
      .path = path_of(event.space, "events"),
      .body = fmt::format(
          R"({{"metadata":{{"generateName":"muster-"}},"involvedObject":{{"apiVersion":"v1","kind":{0},"namespace":{1},"name":{2},"uid":{3}}},)"
          R"("type":"{4}","reason":{5},"message":{6},"count":1,"firstTimestamp":"{7}","lastTimestamp":"{7}",)"
          R"("source":{{"component":"muster"}},"reportingComponent":"muster"}})",
          quoted(event.kind), quoted(event.space), quoted(event.name), quoted(event.uid),
          event.is_warning ? "Warning" : "Normal", quoted(event.reason),
          quoted(event.message.substr(0, kLongestMessage)), timestamp(now))};
}

void Herald::announce(Event event) {
  std::deque<Event>& events = event.is_warning ? warnings_ : remarks_;
  events.push_back(std::move(event));
  if (events.size() > kMostEventsKept) events.pop_front();
}

void Herald::look_again(const std::string& uid, Instant at) {
  Told& told = told_[uid];
  looks_.erase({std::exchange(told.next_look, at), uid});
  looks_.emplace(at, uid);
}

Instant Herald::work(Instant now) {
  if (scene_.to_be_told.empty() && fresh_.empty() && looks_.empty() && warnings_.empty() && remarks_.empty())
    return Instant::max();
  if (now < next_round_) return next_round_;
  next_round_ = now + kRound;
  if (scene_.api.is_busy() || under_way_ > 0) return next_round_;

  // Ahead of those that have been told something. Most are bound before then.
  for (const std::string& uid : std::exchange(fresh_, std::exchange(scene_.to_be_told, {})))
    look_again(uid, Instant{});
  writes_left_ = kWritesInARound;
  const auto write_some = [&](std::deque<Event>& events, int leaving) {
    for (; !events.empty() && writes_left_ > leaving; events.pop_front())
      write(request_for(events.front(), now));
  };
  write_some(warnings_, kWritesInARound / 2);
  for (int looks = 0;
       looks < kLooksInARound && writes_left_ > 0 && !looks_.empty() && looks_.begin()->first <= now;) {
    const std::string uid = std::move(looks_.extract(looks_.begin()).value().second);
    tell(uid, now);
    looks += told_.contains(uid) ? 1 : 0;
  }
  write_some(warnings_, 0);
  write_some(remarks_, 0);
  renew_estimates(now);
  return next_round_;
}

std::optional<Herald::Word> Herald::word_for(const PodInfo& pod, Instant now) {
  if (const Excuse* excuse = find_in(scene_.excuses, pod.uid))
    return Word{
        .reason = excuse->wants_nodes ? kWantsNodes : kWaits, .message = excuse->text, .gist = excuse->text};
  const Job* job = scene_.job_of(pod.uid);
  const std::optional<Reason> reason = job == nullptr || !scene_.host.durable(job->id)
                                           ? std::nullopt
                                           : scene_.host.cluster().reason(*job, now);
  if (!reason) return std::nullopt;
  // Nodes would come too late for one whose victims are leaving.
  const bool has_claim = scene_.host.cluster().has_claim(job->id);
  Word word{
      .reason = wants_nodes(reason->code) && !has_claim ? kWantsNodes : kWaits,
      .message = fmt::format("job {} in queue '{}': {}", to_text(job->id), job->spec->queue, reason->text)};
  to_estimate_.insert(job->id);
  if (const Instant* start = find_in(estimates_, job->id); start != nullptr && *start > now)
    word.message += "; estimated start " + timestamp(*start);
  word.gist = to_text(job->id) + gist_of(word.message);
  return word;
}

void Herald::tell(const std::string& uid, Instant now) {
  const PodInfo* pod = scene_.mirror.find_pod(uid);
  if (pod == nullptr || !pod->waits() || pod->wishes->is_gated) {
    told_.erase(uid);
    return;
  }
  look_again(uid, now + kLookEvery);
  const std::optional<Word> word = word_for(*pod, now);
  const PodInfo& has = *pod;
  if (!word || (word->message == has.told_message && word->reason == has.told_reason)) return;
  Told& told = told_.at(uid);
  const bool is_news = told.gist != word->gist;
  const bool has_arrived = told.message == has.told_message;
  if (!is_news && has_arrived && now < told.written + kRenewEvery) return;
  told.gist = word->gist;
  told.message = word->message;
  told.written = now;
  // With the version, it can't land on a pod that has been bound meanwhile.
  const std::string since =
      has.told_reason.empty() ? fmt::format(R"(,"lastTransitionTime":"{}")", timestamp(now)) : "";
  write(
      {.method = "PATCH",
       .path = path_of(pod->space, "pods", pod->name) + "/status",
       .body = fmt::format(R"({{"metadata":{{"resourceVersion":{}}},"status":{{"conditions":[)"
                           R"({{"type":"PodScheduled","status":"False","reason":"{}","message":{}{}}}]}}}})",
                           quoted(pod->version), word->reason, quoted(word->message), since),
       .content_type = kStrategicPatch});
  if (is_news) announce(event_for(*pod, /*is_warning=*/true, "FailedScheduling", word->message));
}

void Herald::write(Request request) {
  --writes_left_;
  ++under_way_;
  scene_.api.send(std::move(request), [this](const Answer&) { --under_way_; });
}

// It takes at most a tenth of a core.
void Herald::renew_estimates(Instant now) {
  if (to_estimate_.empty() || now < next_forecast_) return;
  next_forecast_ = Instant::max();
  forecaster_.run(
      [picture = scene_.host.cluster().picture(now), jobs = std::exchange(to_estimate_, {})]() mutable {
        sim::Forecaster forecaster(std::move(picture), jobs.size());
        std::map<JobId, std::optional<Instant>> starts;
        for (const JobId job : jobs) starts.emplace(job, forecaster.start_of(job));
        return starts;
      },
      [this, began = now](const std::map<JobId, std::optional<Instant>>& starts) {
        next_forecast_ = began + std::max<Duration>(kLookEvery, (os::now() - began) * 10);
        std::erase_if(estimates_, [&](const auto& entry) {
          return starts.contains(entry.first) || !scene_.roster.has(entry.first);
        });
        for (const auto& [job, start] : starts) {
          if (start) estimates_.emplace(job, *start);
        }
      });
}

}  // namespace muster::kube
