#include "kube/driver.h"

#include <algorithm>

#include "kube/fleet.h"
#include "kube/herald.h"
#include "kube/intake.h"
#include "kube/launcher.h"
#include "kube/shields.h"
#include "kube/watches.h"
#include "os/clock.h"
#include "os/log.h"

namespace muster::kube {
namespace {

// For a shorter time, jobs go on being started, and are bound when the API server is back.
constexpr Duration kBriefOutage = 10s;

}  // namespace

class Driver::Parts {
 public:
  Parts(net::Loop& loop, Access access, Host host)
      : loop_(loop),
        api_(loop, std::move(access)),
        scene_{.host = std::move(host), .api = api_, .wake = [this] { wake(); }},
        watches_(loop, scene_),
        herald_(loop, scene_),
        launcher_(scene_, herald_, shields_),
        alarm_(loop) {
    start_over();
  }

  void start_over() {
    const KubernetesRules& rules = scene_.host.cluster().config().kubernetes;
    api_.set_connections(rules.connections);
    if (const auto before = std::exchange(names_, rules.scheduler_names); before && before != names_)
      watches_.read_pods_again();
    scene_.roster = {};
    const control::JobTable::Snapshot jobs = scene_.host.cluster().snapshot();
    for (JobPtr job = jobs.next({}); job; job = jobs.next(job->id)) {
      // One that has ended is there until that is durable, and is then concluded like any other.
      if (!job->spec->is_of_pods()) continue;
      scene_.enter(*job);
      note_job(*job);
    }
    note_waiting_pods([](const PodInfo&) { return true; });
    must_tell_of_all_nodes_ = true;
    wake();
  }

  void follow(const Changes& changes) {
    for (const JobPtr& job : changes.jobs) {
      if (!job->spec->is_of_pods()) continue;
      note_job(*job);
      if (job->ended() && scene_.roster.has(job->id)) {
        launcher_.conclude(*job);
        scene_.release(job->id);
      }
      wake();
    }
    // An administrator may have removed one that is not ready.
    for (const std::string& name : changes.removed_nodes) {
      fleet_.note_node(name);
      wake();
    }
  }

  [[nodiscard]] api::KubernetesStatus status() const {
    const std::string trouble = watches_.trouble();
    const auto is_in_no_job = [&](const auto& entry) {
      return scene_.roster.membership_of(entry.first) == nullptr;
    };
    return {
        .server = api_.access().url,
        .trouble = trouble.empty() && !watches_.are_current() ? "its nodes and pods are being read" : trouble,
        .pods_held = std::ranges::count_if(scene_.excuses, is_in_no_job),
        .bindings = launcher_.counts().bindings,
        .evictions = launcher_.counts().evictions};
  }

 private:
  void wake() {
    if (!std::exchange(is_woken_, true)) loop_.post([this] { turn(); });
  }

  void note_job(const Job& job) {
    launcher_.note_job(job.id);
    if (!job.attempts.empty()) shields_.note_job(job.id);
    // A job that has just been taken in needs no second look.
    const bool is_fresh = job.attempts.empty() && !job.ended() && has_read_all_;
    if (!is_fresh && (!job.spec->pods.gang.empty() || job.state == JobState::kPending))
      intake_.note_party(party_of(job.spec->pods));
  }

  template <class Test>
  void note_waiting_pods(Test test) {
    for (const auto& [uid, pod] : scene_.mirror.pods()) {
      if (pod.waits() && test(pod)) scene_.mirror.news.pods.insert(uid);
    }
  }

  void turn() {
    is_woken_ = false;
    const Instant now = os::now();
    Instant next = now + 1s;
    if (scene_.host.is_writable()) next = watches_.are_current() ? work(now) : sit_out(now);
    if (next <= now) {
      wake();
    } else if (next < alarm_at_) {
      alarm_at_ = next;
      alarm_.after(next - now, [this] {
        alarm_at_ = Instant::max();
        wake();
      });
    }
  }

  Instant sit_out(Instant now) {
    const std::string trouble = watches_.trouble();
    if (trouble.empty()) return Instant::max();
    if (!away_since_)
      os::warn("Kubernetes at {}: {}; pods run on, and none is scheduled", api_.access().url, trouble);
    away_since_ = away_since_.value_or(now);
    if (now < *away_since_ + kBriefOutage) return *away_since_ + kBriefOutage;
    if (!std::exchange(must_tell_of_all_nodes_, true)) fleet_.lose_touch(now);
    return Instant::max();
  }

  // The core decides only after this, so it never sees a pod's room as free between two of these steps.
  Instant work(Instant now) {
    if (std::exchange(away_since_, std::nullopt) || !has_read_all_)
      os::log("scheduling the pods of Kubernetes at {}", api_.access().url);
    has_read_all_ = true;
    if (std::exchange(must_tell_of_all_nodes_, false)) {
      fleet_.note_all();
      intake_.note_nodes(now);
    }
    take_news(now);
    const Instant next = std::min(
        {fleet_.work(now), intake_.work(now), shields_.work(now), launcher_.work(now), herald_.work(now)});
    Mirror::News& news = scene_.mirror.news;
    for (const std::string& node : std::exchange(news.occupancy, {})) fleet_.count_outsiders(node, now);
    if (!news.pods.empty() || !news.gangs.empty()) return now;
    return news.storage ? std::min(next, next_look_at_storage_) : next;
  }

  void take_news(Instant now) {
    Mirror& mirror = scene_.mirror;
    Mirror::News& news = mirror.news;
    if (news.storage && now >= next_look_at_storage_) take_storage_news(now);
    if (std::exchange(news.namespaces, false)) take_namespace_news();
    for (const std::string& name : std::exchange(news.nodes, {})) {
      fleet_.note_node(name);
      intake_.note_nodes(now);
      for (const TaskId& task : scene_.host.cluster().tasks_on(name)) launcher_.note_job(task.job);
    }
    for (const std::string& gang : std::exchange(news.groups, {}))
      news.pods.insert(mirror.pods_of(gang).begin(), mirror.pods_of(gang).end());
    for (const std::string& space : std::exchange(news.budgets, {})) shields_.note_namespace(space);
    for (const std::string& gang : std::exchange(news.gangs, {})) note_gang(gang);
    for (const std::string& uid : std::exchange(news.pods, {})) note_pod(uid);
  }

  // It costs a look at every pod, and volumes come in crowds.
  void take_storage_news(Instant now) {
    constexpr Duration kLookEvery = 250ms;
    Mirror& mirror = scene_.mirror;
    mirror.news.storage = false;
    const std::set<std::string> changed = std::exchange(mirror.news.claims, {});
    note_waiting_pods([&](const PodInfo& pod) {
      return std::ranges::any_of(pod.wishes->claims, [&](const std::string& name) {
        const ClaimInfo* claim = find_in(mirror.claims, pod.space + "/" + name);
        return claim == nullptr || !claim->is_bound || changed.contains(pod.space + "/" + name) ||
               scene_.excuses.contains(pod.uid);
      });
    });
    launcher_.note_storage();
    next_look_at_storage_ = now + kLookEvery;
  }

  void take_namespace_news() {
    Mirror& mirror = scene_.mirror;
    for (const auto& [uid, pod] : mirror.pods()) {
      if (std::ranges::none_of(pod.terms, [](const Term& term) {
            return term.space_selector && !term.space_selector->empty();
          }))
        continue;
      if (pod.waits()) mirror.news.pods.insert(uid);
      if (pod.holds_room()) mirror.news.occupancy.insert(pod.node);
    }
  }

  void note_gang(const std::string& gang) {
    intake_.note_party(gang);
    // With a pod from outside, the gang's own job may be whole again.
    for (const JobId id : scene_.roster.jobs_of(gang)) {
      if (scene_.host.cluster().find(id)->spec->pods.members.size() > 1) launcher_.note_job(id);
    }
  }

  void note_pod(const std::string& uid) {
    intake_.note_pod(uid);
    if (const Roster::Membership* place = scene_.roster.membership_of(uid)) {
      launcher_.note_job(place->job);
      shields_.note_job(place->job);
    }
    const PodInfo* pod = scene_.mirror.find_pod(uid);
    if (pod != nullptr && pod->waits() && !pod->gang.empty() && !scene_.mirror.groups.contains(pod->gang))
      watches_.hurry(gang_of(*pod).convention);
  }

  net::Loop& loop_;
  Api api_;
  Scene scene_;
  Watches watches_;
  Fleet fleet_{scene_};
  Intake intake_{scene_};
  Shields shields_{scene_};
  Herald herald_;
  Launcher launcher_;
  net::Timer alarm_;
  Instant alarm_at_ = Instant::max();
  std::optional<std::vector<std::string>> names_;  // Of the scheduler, as the pods were read.
  std::optional<Instant> away_since_;
  Instant next_look_at_storage_;
  bool is_woken_ = false;
  bool has_read_all_ = false;
  bool must_tell_of_all_nodes_ = false;
};

Driver::Driver(net::Loop& loop, Access access, Host host)
    : parts_(std::make_unique<Parts>(loop, std::move(access), std::move(host))) {}
Driver::~Driver() = default;

void Driver::follow(const Changes& changes) { parts_->follow(changes); }
void Driver::start_over() { parts_->start_over(); }
api::KubernetesStatus Driver::status() const { return parts_->status(); }

Result<> check(const Access& access) {
  net::Loop never_run;
  return Credentials(never_run, access).read_files();
}

}  // namespace muster::kube
