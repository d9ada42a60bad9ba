#include "kube/launcher.h"

#include <fmt/core.h>

#include <algorithm>

#include "kube/departures.h"
#include "kube/fleet.h"
#include "kube/orders.h"
#include "model/text.h"
#include "os/clock.h"
#include "os/log.h"

namespace muster::kube {
namespace {

constexpr Duration kVolumesWithin = 10min;
constexpr int kJobsInATurn = 1000;
// A webhook that is down gives 500, for as long as it likes. After so many, that counts as a refusal.
constexpr int kErrorsBorne = 6;
constexpr Duration kDoubtLasts = 10s;

}  // namespace

Launcher::Launcher(Scene& scene, Herald& herald, Shields& shields)
    : scene_(scene), herald_(herald), shields_(shields), volumes_(scene.api, scene.mirror, [this] {
        note_storage();
        scene_.wake();
      }) {}

void Launcher::note_storage() {
  for (const JobId job : std::exchange(awaiting_volumes_, {})) agenda_.add(job);
}

void Launcher::forget(JobId job) {
  const auto launch = launches_.extract(job);
  if (!launch) return;
  for (const Launch::Member& member : launch.mapped().members) {
    const PodInfo* pod = scene_.mirror.find_pod(member.uid);
    if (pod != nullptr && pod->wishes) volumes_.forget(*pod);
    scene_.mirror.assume(member.uid, "");
  }
}

void Launcher::conclude(const Job& job) {
  forget(job.id);
  const std::optional<Outcome> outcome =
      job.attempts.empty() ? Outcome::kCancelled : job.attempts.back().outcome;
  const bool was_called_off = job.state == JobState::kCancelled && job.cancelled_by != kPodsUid &&
                              (outcome == Outcome::kCancelled || outcome == Outcome::kRequeued);
  if (!was_called_off) return;
  // Or they would be a new job at once.
  for (const Pod& member : job.spec->pods.members) {
    const PodInfo* pod = scene_.mirror.find_pod(member.uid);
    if (pod == nullptr || !pod->waits()) continue;
    scene_.doomed.insert(member.uid);
    doomed_.add(member.uid);
    herald_.announce(event_for(*pod, /*is_warning=*/true, "Evicted",
                               fmt::format("job {}: {}", to_text(job.id), job.why_ended())));
  }
}

void Launcher::evict_doomed(Instant now) {
  while (const std::optional<std::string> uid = doomed_.take(now)) {
    const PodInfo* pod = scene_.mirror.find_pod(*uid);
    if (pod == nullptr || !pod->waits()) {
      scene_.doomed.erase(*uid);
      continue;
    }
    scene_.api.send(eviction_of(*pod, 0s), [this, uid = *uid](const Answer& answer) {
      if (!answer.is_ok() && !is_moot(answer))
        scene_.excuse(uid, {.text = "its job was cancelled, but it can't be evicted: " + answer.why()});
      doomed_.add(uid, os::now() + 5s);
      scene_.wake();
    });
  }
}

Instant Launcher::work(Instant now) {
  evict_doomed(now);
  // No sooner than a connection is free, so that each binding is checked against the latest news.
  for (int done = 0; !scene_.api.is_busy(); ++done) {
    const std::optional<JobId> id = agenda_.take(now);
    if (!id) return std::min(agenda_.next(), doomed_.next());
    // If the core is ahead, it is noted again when that has been committed.
    const JobPtr job = scene_.host.durable(*id);
    if (job && job.get() == scene_.host.cluster().find(*id)) advance(*job, now);
    if (done == kJobsInATurn) return now;
  }
  return now + 100ms;
}

Launch& Launcher::launch_for(const Job& job) {
  const Attempt& attempt = job.attempts.back();
  if (const Launch* known = find_in(launches_, job.id);
      known != nullptr && known->attempt != std::ssize(job.attempts))
    forget(job.id);
  const auto [entry, is_new] = launches_.try_emplace(job.id);
  Launch& launch = entry->second;
  launch.attempt = static_cast<int>(job.attempts.size());
  launch.members.resize(attempt.tasks.size());
  bool lacks_any = false;
  for (std::size_t rank = 0; Launch::Member & member : launch.members) {
    const std::string& uid = job.spec->pods.members[rank].uid;
    const Task& task = attempt.tasks[rank++];
    if (member.uid != uid) member = {.uid = uid, .vacant_since = member.vacant_since};
    const PodInfo* pod = scene_.mirror.find_pod(uid);
    // Of one that went while no server was looking, it is safest to suppose so.
    member.was_bound |= pod == nullptr || pod->node == task.node;
    if (pod == nullptr || !pod->waits()) member.in_doubt_until = {};
    lacks_any |= !member.was_bound;
    launch.has_evicted |= attempt.stop && (pod == nullptr || pod->is_leaving) && !task.is_freed;
  }
  launch.is_whole |= !lacks_any;
  return launch;
}

void Launcher::advance(const Job& job, Instant now) {
  if (job.live_attempt() == nullptr) {
    forget(job.id);
    return;
  }
  Launch& launch = launch_for(job);
  if (const Instant due = report_departures(scene_, job, launch, now); due != Instant::max())
    agenda_.add(job.id, due);
  if (scene_.host.cluster().find(job.id) != &job) return;
  if (!job.attempts.back().stop && launch.failure.empty()) bind_all(job, launch, now);
  if (job.attempts.back().stop) evict_all(job, launch, now);
  if (scene_.host.cluster().find(job.id) != &job) return;
  if (job.attempts.back().stop || !launch.failure.empty()) wind_up(job, launch, now);
}

bool Launcher::may_ask(JobId job, const Launch::Member& member, Instant now) {
  if (now < member.not_before) agenda_.add(job, member.not_before);
  return !member.is_asking && now >= member.not_before;
}

void Launcher::bind_all(const Job& job, Launch& launch, Instant now) {
  std::vector<int> ranks;
  for (int rank = 0; rank < std::ssize(launch.members); ++rank) {
    Launch::Member& member = launch.members[rank];
    const PodInfo* pod = scene_.mirror.find_pod(member.uid);
    if (member.was_bound || job.attempts.back().tasks[rank].end || !pod->waits() ||
        !may_ask(job.id, member, now))
      continue;
    ranks.push_back(rank);
  }
  const Result<bool> is_ready = prepare(job, launch, ranks, now);
  if (is_ready.value_or(false)) {
    for (const int rank : ranks) bind(job, rank, launch.members[rank]);
  } else if (!is_ready && launch.is_whole) {
    agenda_.add(job.id, now + 5s);
  } else if (!is_ready) {
    launch.failure = is_ready.error().message;
  }
}

// Returns whether all of them can be bound now.
Result<bool> Launcher::prepare(const Job& job, Launch& launch, std::span<const int> ranks, Instant now) {
  const Attempt& attempt = job.attempts.back();
  const auto failure = [&](const PodInfo& pod, const Error& error) {
    return fail(error.code, fmt::format("pod {} could not be bound: {}", pod.name, error.message));
  };
  for (const int rank : ranks) {
    const PodInfo& pod = *scene_.mirror.find_pod(launch.members[rank].uid);
    if (const Result<> taken = check_node_takes(pod, attempt.tasks[rank].node, scene_); !taken)
      return failure(pod, taken.error());
    if (!scene_.mirror.pods_on(attempt.tasks[rank].node).contains(pod.uid))
      scene_.mirror.assume(pod.uid, attempt.tasks[rank].node);
  }
  std::string awaited;
  for (const int rank : ranks) {
    const PodInfo& pod = *scene_.mirror.find_pod(launch.members[rank].uid);
    const Result<std::string> claim = volumes_.prepare(pod, attempt.tasks[rank].node);
    if (!claim) return failure(pod, claim.error());
    if (!claim->empty()) awaited = *claim;
  }
  if (awaited.empty()) return true;
  if (!launch.is_whole && now >= attempt.start + kVolumesWithin)
    return fail(ErrorCode::kUnavailable,
                fmt::format("the claim {} was not bound within {}", awaited, to_text(kVolumesWithin)));
  awaiting_volumes_.insert(job.id);
  if (!launch.is_whole) agenda_.add(job.id, attempt.start + kVolumesWithin);
  for (const int rank : ranks) {
    scene_.excuse(launch.members[rank].uid,
                  {.text = fmt::format("job {} has its room on {}, and waits for the claim {} to be bound",
                                       to_text(job.id), attempt.tasks[rank].node, awaited)});
  }
  return false;
}

// The pods that are not bound yet never will be. That waits until it is known which those are.
void Launcher::wind_up(const Job& job, Launch& launch, Instant now) {
  const Attempt& attempt = job.attempts.back();
  std::vector<int> unbound;
  bool is_known = true;
  for (int rank = 0; rank < std::ssize(launch.members); ++rank) {
    Launch::Member& member = launch.members[rank];
    if (member.was_bound || attempt.tasks[rank].end) continue;
    unbound.push_back(rank);
    is_known &= !member.is_asking && now >= member.in_doubt_until;
    if (now < member.in_doubt_until) agenda_.add(job.id, member.in_doubt_until);
  }
  if (!is_known) return;
  for (const int rank : unbound) {
    scene_.mirror.assume(launch.members[rank].uid, "");
    scene_.excuses.erase(launch.members[rank].uid);
  }
  if (std::ranges::none_of(launch.members, &Launch::Member::was_bound)) {
    scene_.host.change().undo_start(
        job.id, launch.failure.empty() ? "it was stopped before its pods were bound" : launch.failure, now);
    return;
  }
  if (!attempt.stop) scene_.cancel(job.id, "muster, which took the gang back: " + launch.failure);
  for (const int rank : unbound)
    end_task(scene_, job, rank, {.cause = Ending::kStopped, .message = "its pod was never bound"}, now);
}

// One pod goes first, so that a job whose evictions are refused is left whole.
void Launcher::evict_all(const Job& job, Launch& launch, Instant now) {
  const Attempt& attempt = job.attempts.back();
  for (int rank = 0; rank < std::ssize(launch.members); ++rank) {
    Launch::Member& member = launch.members[rank];
    const PodInfo* pod = scene_.mirror.find_pod(member.uid);
    if (!member.was_bound || attempt.tasks[rank].end || pod == nullptr || pod->is_over()) continue;
    if (attempt.is_shielded || !shields_.lets_go(job, now)) {
      if (!attempt.displaced && !std::exchange(launch.has_told_of_its_shield, true))
        herald_.announce(event_for(
            *pod, /*is_warning=*/true, "EvictionRefused",
            fmt::format("job {} is to stop, as soon as all its pods may be evicted", to_text(job.id))));
      return;
    }
    if (member.evicted_with != attempt.stop->grace && may_ask(job.id, member, now)) evict(job, rank, member);
    if (!launch.has_evicted) return;
  }
}

// The pods beyond a gang's size are of no use without it.
void Launcher::stop_latecomers(const Job& job) {
  if (job.spec->pods.members.size() == 1 || !scene_.host.is_writable()) return;
  for (const JobId id : scene_.roster.jobs_of(party_of(job.spec->pods))) {
    const Job& other = *scene_.host.cluster().find(id);
    if (other.live_attempt() != nullptr && other.spec->pods.members.size() == 1)
      scene_.cancel(id,
                    fmt::format("muster: the rest of its gang, job {}, is being stopped", to_text(job.id)));
  }
}

template <class Then>
void Launcher::ask(const Job& job, int rank, Request request, Then then) {
  Launch& launch = launches_.at(job.id);
  launch.members[rank].is_asking = true;
  scene_.api.send(std::move(request),
                  [this, id = job.id, attempt = launch.attempt, rank, uid = launch.members[rank].uid,
                   then = std::move(then)](const Answer& answer) {
                    scene_.wake();
                    Launch* same = find_in(launches_, id);
                    if (same == nullptr || same->attempt != attempt || same->members[rank].uid != uid) return;
                    Launch::Member& member = same->members[rank];
                    member.is_asking = false;
                    member.failures = answer.is_ok() ? 0 : member.failures + 1;
                    if (!answer.is_ok()) member.not_before = os::now() + pause_after(member.failures, 10s);
                    agenda_.add(id);
                    then(*same, member, answer);
                  });
}

void Launcher::bind(const Job& job, int rank, Launch::Member& member) {
  const std::string& node = job.attempts.back().tasks[rank].node;
  scene_.excuses.erase(member.uid);
  ask(job, rank, binding_of(*scene_.mirror.find_pod(member.uid), node, job.id),
      [this, id = job.id, node](Launch& launch, Launch::Member& own, const Answer& answer) {
        take_binding(id, launch, own, node, answer);
      });
}

void Launcher::take_binding(JobId job, Launch& launch, Launch::Member& member, const std::string& node,
                            const Answer& answer) {
  const PodInfo* pod = scene_.mirror.find_pod(member.uid);
  if (pod == nullptr) return;
  const bool is_refusal = !answer.is_ok() && !is_moot(answer) &&
                          (!answer.is_passing() || (answer.status == 500 && member.failures >= kErrorsBorne));
  if (!is_refusal && (answer.is_in_doubt() || is_moot(answer)))
    member.in_doubt_until = os::now() + kDoubtLasts;
  if (answer.is_ok()) {
    member.was_bound = true;
    ++counts_.bindings;
    herald_.announce(event_for(*pod, /*is_warning=*/false, "Scheduled",
                               fmt::format("bound to {}, in job {}", node, to_text(job))));
  }
  if (!is_refusal) return;
  const std::string why = fmt::format("pod {} could not be bound to {}: {}", pod->name, node, answer.why());
  if (launch.is_whole) {
    scene_.excuse(member.uid, {.text = why});
    return;
  }
  launch.failure = why;
  if (launch.members.size() == 1) return;
  Scene::Pause& pause = scene_.pauses[member.uid];
  pause = {
      .why = why, .until = os::now() + (40 * pause_after(pause.count + 1, 15s)), .count = pause.count + 1};
}

void Launcher::evict(const Job& job, int rank, Launch::Member& member) {
  const PodInfo& pod = *scene_.mirror.find_pod(member.uid);
  const Duration grace = job.attempts.back().stop->grace;
  ask(job, rank, eviction_of(pod, grace),
      [this, id = job.id, grace, event = eviction_event(pod, job)](Launch& launch, Launch::Member& own,
                                                                   const Answer& answer) {
        if (answer.is_ok() && !own.evicted_with) herald_.announce(event);
        take_eviction(id, launch, own, grace, answer);
      });
}

void Launcher::take_eviction(JobId job, Launch& launch, Launch::Member& member, Duration grace,
                             const Answer& answer) {
  if (answer.is_ok() || answer.status == 404) {
    const JobPtr stopping = scene_.host.durable(job);
    if (stopping && answer.is_ok() && std::ranges::none_of(launch.members, [](const Launch::Member& each) {
          return each.evicted_with.has_value();
        }))
      stop_latecomers(*stopping);
    counts_.evictions += answer.is_ok() && !member.evicted_with ? 1 : 0;
    member.evicted_with = grace;
    launch.has_evicted = true;
    return;
  }
  const PodInfo* pod = scene_.mirror.find_pod(member.uid);
  if (pod != nullptr && member.failures == 1 && answer.status != 0 && answer.status != 409) {
    herald_.announce(event_for(*pod, /*is_warning=*/true, "EvictionRefused",
                               fmt::format("job {} is to stop, but: {}", to_text(job), answer.why())));
    if (!answer.is_from_a_budget())
      os::warn("cannot evict pod {}/{}: {}", pod->space, pod->name, answer.why());
  }
  // A webhook may refuse as well, or be down.
  const bool will_last = answer.is_from_a_budget() || (!answer.is_passing() && !is_moot(answer)) ||
                         (answer.status == 500 && member.failures >= kErrorsBorne);
  if (will_last) shields_.spare(job, launch.has_evicted, os::now());
}

}  // namespace muster::kube
