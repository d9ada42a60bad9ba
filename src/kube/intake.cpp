#include "kube/intake.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "format/units.h"
#include "kube/conventions.h"
#include "kube/fleet.h"
#include "kube/namespaces.h"
#include "model/text.h"

namespace muster::kube {
namespace {

using PodList = std::vector<const PodInfo*>;

constexpr std::size_t kReviewsInATurn = 1000;
constexpr Duration kRetryAfterNodes = 500ms;
constexpr Duration kRetryAnyway = 30s;

PodList pods_in(const std::string& party, const Mirror& mirror) {
  if (const PodInfo* alone = mirror.find_pod(party)) return alone->gang.empty() ? PodList{alone} : PodList();
  PodList pods;
  for (const std::string& uid : mirror.pods_of(party)) pods.push_back(mirror.find_pod(uid));
  return pods;
}

// Ids follow this order, and so does the line. At a start, the first may run before the last are taken in.
struct Turn {
  std::int64_t minus_priority = INT64_MIN;  // What only has a job to withdraw comes first.
  Instant created;
  std::int64_t version = 0;  // Tells apart those of one second, unless they have been changed since.
  std::string party;

  friend auto operator<=>(const Turn&, const Turn&) = default;
};

Turn turn_of(std::string party, const Mirror& mirror) {
  const Mirror::Uids& gang = mirror.pods_of(party);
  const PodInfo* pod = mirror.find_pod(gang.empty() ? party : *gang.begin());
  if (pod == nullptr || !pod->wishes) return {.party = std::move(party)};
  return {.minus_priority = -std::int64_t{pod->wishes->priority},
          .created = pod->wishes->created,
          .version = format::parse_integer(pod->version, 0, INT64_MAX).value_or(0),
          .party = std::move(party)};
}

}  // namespace

// One look at one party.
class Intake::Review {
 public:
  Review(Intake& intake, const std::string& party, Instant now)
      : intake_(intake), scene_(intake.scene_), party_(party), now_(now) {
    for (const JobId id : scene_.roster.jobs_of(party)) {
      const Job& job = *cluster().find(id);
      if (job.state == JobState::kPending) spare_.insert(id);
      if (job.live_attempt() != nullptr && !job.live_attempt()->stop && job.spec->pods.members.size() > 1)
        running_.push_back(id);
    }
  }

  void run() {
    const PodList all = pods_in(party_, scene_.mirror);
    std::ranges::copy_if(all, std::back_inserter(ready_),
                         [this](const PodInfo* pod) { return is_ready(*pod); });
    std::ranges::sort(ready_, comes_before);
    for (const JobId job : running_) fill_vacancies(job);
    if (!ready_.empty()) form_jobs();
    for (const JobId job : spare_) withdraw(job);
    for (const PodInfo* pod : all) intake_.changed_.erase(pod->uid);
  }

 private:
  [[nodiscard]] const control::Cluster& cluster() const { return scene_.host.cluster(); }
  [[nodiscard]] bool has_changed(const PodInfo* pod) const { return intake_.changed_.contains(pod->uid); }

  // Whether it waits, and could be part of a job.
  bool is_ready(const PodInfo& pod) {
    if (!pod.waits() || pod.wishes->is_gated || scene_.doomed.contains(pod.uid)) return false;
    if (const Roster::Membership* place = scene_.roster.membership_of(pod.uid);
        place != nullptr && !spare_.contains(place->job))
      return false;
    if (const Scene::Pause* pause = find_in(scene_.pauses, pod.uid);
        pause != nullptr && now_ < pause->until) {
      scene_.excuse(pod.uid, {.text = pause->why});
      intake_.agenda_.add(party_, pause->until);
      culprit_ = &pod;
      return false;
    }
    if (has_changed(&pod)) intake_.faulty_.erase(pod.uid);
    const bool is_faulty =
        intake_.faulty_.contains(pod.uid) || (has_changed(&pod) && find_draft(pod) == nullptr);
    if (is_faulty) culprit_ = &pod;
    return !is_faulty;
  }

  // Null if the pod is faulty.
  const Draft* find_draft(const PodInfo& pod) {
    if (const Draft* known = find_in(drafts_, &pod)) return known;
    const Result<GroupInfo> terms = scene_.terms_of(pod);
    Result<Draft> draft =
        terms ? draft_of(pod, *terms, scene_.mirror, cluster().policy()) : std::unexpected(terms.error());
    if (draft) return &(drafts_[&pod] = std::move(*draft));
    intake_.faulty_.insert(pod.uid);
    scene_.excuse(pod.uid, {.text = to_text(draft.error())});
    return nullptr;
  }

  // A controller replaces a pod that has failed, and the new one gets its room.
  void fill_vacancies(JobId id) {
    const std::shared_ptr<const JobSpec> spec = cluster().find(id)->spec;
    const auto stays = [&](const Pod& member) {
      const PodInfo* pod = scene_.mirror.find_pod(member.uid);
      return pod != nullptr && pod->holds_room() && !pod->is_leaving;
    };
    if (ready_.empty() || std::ranges::none_of(spec->pods.members, stays)) return;
    for (int rank = 0; rank < std::ssize(spec->pods.members); ++rank) {
      const std::string& uid = spec->pods.members[rank].uid;
      const Task* task = scene_.task_of(uid);
      const PodInfo* before = scene_.mirror.find_pod(uid);
      if (task == nullptr ||
          (before != nullptr &&
           (!before->is_over() || (before->end && before->end->succeeded() && !before->is_leaving))))
        continue;
      const auto heir = std::ranges::find_if(ready_, [&](const PodInfo* pod) {
        const Draft* draft = find_draft(*pod);
        return draft != nullptr &&
               can_stand_in(*draft, spec->groups[task->group], *cluster().find_node(task->node)) &&
               check_node_takes(*pod, task->node, scene_).has_value();
      });
      if (heir == ready_.end()) continue;
      const TaskId place{
          .job = id, .attempt = static_cast<int>(cluster().find(id)->attempts.size()), .rank = rank};
      scene_.host.change().replace_pod(place, member_for(drafts_.at(*heir)), now_);
      enter(id, {*heir});

      ready_.erase(heir);
    }
  }

  // Pods that name the size themselves may differ. The largest is the safest.
  [[nodiscard]] GroupInfo gang_terms() const {
    const GroupInfo* group = find_in(scene_.mirror.groups, party_);
    const auto size_by = [&](const PodInfo* pod) {
      return size_named_by(*pod, group).value_or(std::nullopt);
    };
    const PodInfo& pod = *std::ranges::max(ready_, {}, size_by);
    return scene_.terms_of(pod).value_or(GroupInfo{.size = limits::kNodes});
  }

  void form_jobs() {
    const GroupInfo terms = gang_terms();
    if (terms.size == 1) {
      for (const PodInfo* pod : ready_) settle({pod});
      return;
    }
    const HeadCount heads = scene_.count_heads(party_);
    const int missing = terms.size - heads.standing - heads.succeeded;
    beside_ = heads.a_node;
    if (missing > 0) {
      form_gang(terms, heads, missing);
      return;
    }
    // Until all is bound, the gang may yet be taken back.
    for (const PodInfo* pod : ready_) {
      if (heads.is_starting && scene_.job_of(pod->uid) == nullptr) {
        put_off(*pod, behind_its_gang());
      } else {
        settle({pod});
      }
    }
  }

  void form_gang(const GroupInfo& terms, const HeadCount& heads, int missing) {
    std::string short_role;
    const PodList chosen = choose(
        ready_, missing, missing == terms.size ? terms.roles : std::map<std::string, int>(), short_role);
    const bool is_whole = std::ssize(chosen) == missing && short_role.empty();
    const std::string why =
        is_whole ? behind_its_gang()
                 : incomplete(gang_of(*ready_.front()).title(), terms.size,
                              heads.standing + heads.succeeded + std::ssize(ready_), short_role);
    const std::set<const PodInfo*> settled =
        is_whole ? std::set(chosen.begin(), chosen.end()) : std::set<const PodInfo*>();
    for (const PodInfo* pod : ready_) {
      if (!settled.contains(pod)) put_off(*pod, why);
    }
    if (is_whole) settle(chosen);
  }

  [[nodiscard]] std::string behind_its_gang() const {
    return fmt::format("it is beyond the size of its {}, and waits for that to start",
                       gang_of(*ready_.front()).title());
  }

  void put_off(const PodInfo& pod, const std::string& why) {
    intake_.refused_.erase(pod.uid);
    scene_.excuse(pod.uid, {.text = why});
  }

  [[nodiscard]] std::string incomplete(const std::string& gang, int size, std::int64_t present,
                                       const std::string& short_role) const {
    std::string text =
        present < size ? fmt::format("its {} needs {}, and has {}", gang, counted(size, "pod"), present)
                       : fmt::format("its {} has too few pods of the role {}", gang, in_quotes(short_role));
    if (culprit_ != nullptr)
      text += fmt::format("; pod {} can't be one: {}", culprit_->name, scene_.excuses[culprit_->uid].text);
    return text;
  }

  // Has one job be of just these pods. If any of them is in one already, that keeps its place in line.
  void settle(const PodList& pods) {
    const Job* job = nullptr;
    for (const PodInfo* pod : pods) {
      const Roster::Membership* place = scene_.roster.membership_of(pod->uid);
      if (job == nullptr && place != nullptr && spare_.contains(place->job)) job = cluster().find(place->job);
    }
    const auto is_as_before = [&](const PodInfo* pod) {
      return !has_changed(pod) &&
             (job == nullptr ? intake_.refused_.contains(pod->uid) : scene_.job_of(pod->uid) == job);
    };
    if (std::ranges::all_of(pods, is_as_before) &&
        (job == nullptr || job->spec->pods.members.size() == pods.size())) {
      if (job != nullptr) spare_.erase(job->id);
      return;
    }
    const Result<JobId> id = submit(pods, job);
    if (id) {
      spare_.erase(*id);
      enter(*id, pods);
      return;
    }
    // The core's hints for a job that can never run are about flags.
    const Error& refusal = id.error();
    const Excuse why{.text = refusal.code == ErrorCode::kNeverFits ? refusal.message : to_text(refusal),
                     .wants_nodes = refusal.code == ErrorCode::kUnavailable};
    for (const PodInfo* pod : pods) {
      intake_.refused_.insert(pod->uid);
      scene_.excuse(pod->uid, why);
    }
    intake_.retry_at_ = std::min(intake_.retry_at_, now_ + kRetryAnyway);
  }

  Result<JobId> submit(const PodList& pods, const Job* existing) {
    std::vector<Draft> drafts;
    for (const PodInfo* pod : pods) {
      const Draft* draft = find_draft(*pod);
      if (draft == nullptr) return fail(ErrorCode::kInvalid, scene_.excuses[pod->uid].text);
      keep_to_the_gangs_domain(drafts.emplace_back(*draft).group.placing);
    }
    Result<JobSpec> spec = spec_of(drafts, cluster().policy());
    MUSTER_TRY(spec);
    if (existing == nullptr)
      return scene_.host.change().submit({.spec = std::move(*spec), .owner = user_for(pods.front()->space)},
                                         now_);
    const JobId id = existing->id;
    if (existing->spec->pods.digest != spec->pods.digest)
      MUSTER_TRY(scene_.host.change().revise(id, std::move(*spec), now_));
    return id;
  }

  // For a pod that joins a gang that runs.
  void keep_to_the_gangs_domain(Placing& placing) const {
    const NodePtr node = placing.within.empty() || placing.segment ? nullptr : cluster().find_node(beside_);
    if (node && node->labels.contains(placing.within))
      placing.require[placing.within] = node->labels.at(placing.within);
  }

  void enter(JobId job, const PodList& newcomers) {
    scene_.enter(*cluster().find(job));
    for (const PodInfo* pod : newcomers) {
      intake_.refused_.erase(pod->uid);
      scene_.excuses.erase(pod->uid);
      scene_.to_be_told.insert(pod->uid);
    }
  }

  [[nodiscard]] std::string cause_of_withdrawing(const Pods& pods) const {
    std::string why = "its pods have changed";
    for (const Pod& member : pods.members) {
      const PodInfo* pod = scene_.mirror.find_pod(member.uid);
      if (pod == nullptr || pod->is_gone || pod->is_leaving)
        return fmt::format("Kubernetes: pod {} was deleted", member.name);
      if (!pod->node.empty()) return fmt::format("Kubernetes: pod {} is bound to {}", member.name, pod->node);
      if (const Excuse* excuse = find_in(scene_.excuses, member.uid))
        why = fmt::format("of pod {}, {}", member.name, excuse->text);
    }
    return "muster: " + why;
  }

  void withdraw(JobId id) {
    scene_.cancel(id, cause_of_withdrawing(cluster().find(id)->spec->pods));
    scene_.release(id);
  }

  Intake& intake_;
  Scene& scene_;
  const std::string& party_;
  Instant now_;
  std::set<JobId> spare_;  // The party's jobs that wait, and that no pods have claimed so far.
  std::vector<JobId> running_;
  PodList ready_;
  std::unordered_map<const PodInfo*, Draft> drafts_;
  const PodInfo* culprit_ = nullptr;  // One that would be ready, but for a fault.
  std::string beside_;                // A node of the gang, if that runs.
};

void Intake::note_pod(const std::string& uid) {
  const PodInfo* pod = scene_.mirror.find_pod(uid);
  if (const Job* job = scene_.job_of(uid); job != nullptr && job->state == JobState::kPending)
    agenda_.add(party_of(job->spec->pods));
  if (pod != nullptr && pod->waits()) {
    changed_.insert(uid);
    agenda_.add(party_of(*pod));
    return;
  }
  for (auto* set : {&changed_, &faulty_, &refused_}) set->erase(uid);
  scene_.excuses.erase(uid);
  scene_.pauses.erase(uid);
}

void Intake::note_nodes(Instant now) {
  if (!refused_.empty()) retry_at_ = std::min(retry_at_, now + kRetryAfterNodes);
}

void Intake::retry_refused(Instant now) {
  if (now < retry_at_) return;
  retry_at_ = Instant::max();
  for (const std::string& uid : std::vector(refused_.begin(), refused_.end())) note_pod(uid);
}

Instant Intake::work(Instant now) {
  if (in_hand_.empty()) {
    retry_refused(now);
    std::vector<Turn> order;
    while (std::optional<std::string> party = agenda_.take(now))
      order.push_back(turn_of(std::move(*party), scene_.mirror));
    std::ranges::sort(order, std::greater{});
    for (Turn& turn : order) in_hand_.push_back(std::move(turn.party));
  }
  for (std::size_t done = 0; done < kReviewsInATurn && !in_hand_.empty(); ++done, in_hand_.pop_back())
    Review(*this, in_hand_.back(), now).run();
  return in_hand_.empty() && !agenda_.has_any_due() ? std::min(agenda_.next(), retry_at_) : now;
}

}  // namespace muster::kube
