#include "kube/intake.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "kube/conventions.h"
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

// First what each role must have, then one of each role, and then the oldest. Fewer if that can't be.
PodList choose(PodList pods, std::size_t count, std::map<std::string, int> wanted, std::string& short_role) {
  std::ranges::stable_sort(pods, {}, [](const PodInfo* pod) { return pod->wishes->created; });
  const auto is_due = [&](const PodInfo* pod) {
    return wanted.contains(role_of(*pod)) && wanted[role_of(*pod)]-- > 0;
  };
  std::set<std::string> roles;
  const auto is_a_first = [&](const PodInfo* pod) { return roles.insert(role_of(*pod)).second; };
  std::vector<std::pair<int, const PodInfo*>> ranked;
  for (const PodInfo* pod : pods) ranked.emplace_back((is_due(pod) ? 0 : 2) + (is_a_first(pod) ? 0 : 1), pod);
  std::ranges::stable_sort(ranked, {}, &std::pair<int, const PodInfo*>::first);
  pods.clear();
  for (const auto& [rank, pod] : ranked | std::views::take(count)) pods.push_back(pod);
  std::ranges::sort(pods, comes_before);
  for (const auto& [role, missing] : wanted) {
    if (missing > 0) short_role = role;
  }
  return pods;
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
    if (const Roster::Seat* seat = scene_.roster.seat_of(pod.uid);
        seat != nullptr && !spare_.contains(seat->job))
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
      const NodeInfo* node = task == nullptr ? nullptr : find_in(scene_.mirror.nodes, task->node);
      if (node == nullptr ||
          (before != nullptr &&
           (!before->is_over() || (before->end && before->end->succeeded() && !before->is_leaving))))
        continue;
      const auto heir = std::ranges::find_if(ready_, [&](const PodInfo* pod) {
        const Draft* draft = find_draft(*pod);
        return draft != nullptr && can_stand_in(*draft, spec->groups[task->group], *node);
      });
      if (heir == ready_.end()) continue;
      const TaskId seat{
          .job = id, .attempt = static_cast<int>(cluster().find(id)->attempts.size()), .rank = rank};
      scene_.host.change().replace_pod(seat, member_for(drafts_.at(*heir)), now_);
      enter(id, {*heir});
      scene_.mirror.forget_if_gone(uid);
      ready_.erase(heir);
    }
  }

  void form_jobs() {
    // Pods that name the size themselves may differ. The largest is the safest.
    GroupInfo terms;
    for (const PodInfo* pod : ready_) {
      if (pod->gang.empty() ||
          (pod != ready_.front() && size_named_by(*pod).value_or(1).value_or(1) <= terms.size))
        continue;
      terms = scene_.terms_of(*pod).value_or(terms);
    }
    const HeadCount heads = scene_.count_heads(party_);
    const int missing = terms.size - heads.standing - heads.succeeded;
    if (terms.size > 1) beside_ = heads.a_node;
    if (missing <= 0 || terms.size == 1) {
      for (const PodInfo* pod : ready_) settle({pod});
      return;
    }
    std::string short_role;
    const PodList chosen =
        choose(ready_, missing, heads.standing == 0 ? terms.roles : std::map<std::string, int>(), short_role);
    const std::string gang = gang_of(*ready_.front()).title();
    const bool is_whole = std::ssize(chosen) == missing && short_role.empty();
    if (is_whole) settle(chosen);
    const std::string why =
        is_whole ? fmt::format("it waits for the first {} of its {} to start", counted(missing, "pod"), gang)
                 : incomplete(gang, terms.size, terms.size - missing + std::ssize(ready_), short_role);
    const std::set<const PodInfo*> settled =
        is_whole ? std::set(chosen.begin(), chosen.end()) : std::set<const PodInfo*>();
    for (const PodInfo* pod : ready_) {
      if (settled.contains(pod)) continue;
      intake_.refused_.erase(pod->uid);
      scene_.excuse(pod->uid, {.text = why});
    }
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
      const Roster::Seat* seat = scene_.roster.seat_of(pod->uid);
      if (job == nullptr && seat != nullptr && spare_.contains(seat->job)) job = cluster().find(seat->job);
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
    // The core's hints are about flags.
    const bool never_fits = id.error().code == ErrorCode::kNeverFits;
    for (const PodInfo* pod : pods) {
      intake_.refused_.insert(pod->uid);
      scene_.excuse(pod->uid, {.text = never_fits ? id.error().message : to_text(id.error()),
                               .wants_nodes = never_fits && wants_nodes(id.error())});
    }
    intake_.retry_at_ = std::min(intake_.retry_at_, now_ + kRetryAnyway);
  }

  // As against a limit of its queue's.
  static bool wants_nodes(const Error& refusal) {
    return !refusal.message.contains("queue '") && !refusal.message.contains("is limited to");
  }

  Result<JobId> submit(const PodList& pods, const Job* existing) {
    std::vector<Draft> drafts;
    for (const PodInfo* pod : pods) {
      const Draft* draft = find_draft(*pod);
      if (draft == nullptr) return fail(ErrorCode::kInvalid, scene_.excuses[pod->uid].text);
      keep_to_the_gangs_domain(drafts.emplace_back(*draft).group.placing);
    }
    Result<JobSpec> spec = job_of(drafts, cluster().policy());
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
    scene_.roster.enter(*cluster().find(job));
    for (const PodInfo* pod : newcomers) {
      intake_.refused_.erase(pod->uid);
      scene_.excuses.erase(pod->uid);
      scene_.to_be_told.insert(pod->uid);
    }
  }

  void withdraw(JobId id) {
    std::string why = "muster: its pods have changed";
    for (const Pod& member : cluster().find(id)->spec->pods.members) {
      const PodInfo* pod = scene_.mirror.find_pod(member.uid);
      if (pod == nullptr || pod->is_gone || pod->is_leaving) {
        why = fmt::format("Kubernetes: pod {} was deleted", member.name);
      } else if (!pod->node.empty()) {
        why = fmt::format("Kubernetes: pod {} is bound to {}", member.name, pod->node);
      } else if (const Excuse* excuse = find_in(scene_.excuses, member.uid);
                 excuse != nullptr && why.starts_with("muster")) {
        why = "muster: " + excuse->text;
      }
    }
    scene_.cancel(id, why);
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
    // Ids follow this order, and so does the line. At a start, the first may run before the last are known.
    std::vector<std::tuple<std::int64_t, Instant, std::size_t, std::string, std::string>> order;
    while (std::optional<std::string> party = agenda_.take(now)) {
      const Mirror::Uids& gang = scene_.mirror.pods_of(*party);
      const PodInfo* pod = scene_.mirror.find_pod(gang.empty() ? *party : *gang.begin());
      if (pod == nullptr || !pod->wishes) {
        order.emplace_back(INT64_MIN, Instant{}, 0, "", std::move(*party));
      } else {
        order.emplace_back(-std::int64_t{pod->wishes->priority}, pod->wishes->created, pod->version.size(),
                           pod->version, std::move(*party));
      }
    }
    std::ranges::sort(order, std::greater{});
    for (auto& entry : order) in_hand_.push_back(std::move(std::get<4>(entry)));
  }
  for (std::size_t done = 0; done < kReviewsInATurn && !in_hand_.empty(); ++done, in_hand_.pop_back())
    Review(*this, in_hand_.back(), now).run();
  return in_hand_.empty() && !agenda_.has_any_due() ? std::min(agenda_.next(), retry_at_) : now;
}

}  // namespace muster::kube
