#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <unordered_map>

#include "control/cluster.h"
#include "kube/api.h"
#include "kube/host.h"
#include "kube/mirror.h"

namespace muster::kube {

// No account can have it, so a job of pods is never a user's own.
inline constexpr Uid kPodsUid{UINT32_MAX};

// Which pods are in which job.
class Roster {
 public:
  struct Membership {
    JobId job{};
    int rank = 0;
  };

  // Each returns the pods that are in no job as a result. Enter a job again when its members have changed.
  std::vector<std::string> enter(const Job& job);
  std::vector<std::string> leave(JobId job);

  [[nodiscard]] bool has(JobId job) const { return jobs_.contains(job); }
  // Null if it is in none.
  [[nodiscard]] const Membership* membership_of(const std::string& uid) const {
    return find_in(memberships_, uid);
  }
  // By a gang's key, or by the uid of a pod on its own.
  [[nodiscard]] std::set<JobId> jobs_of(const std::string& party) const;
  [[nodiscard]] std::set<JobId> jobs_in(const std::string& space) const;

 private:
  std::unordered_map<JobId, std::shared_ptr<const JobSpec>> jobs_;
  std::unordered_map<std::string, Membership> memberships_;
  std::unordered_map<std::string, std::set<JobId>> of_party_;
  std::unordered_map<std::string, std::set<JobId>> of_space_;
};

// The pods that are decided on together: a gang's key, or the uid of a pod on its own.
[[nodiscard]] std::string party_of(const Pods& pods);
[[nodiscard]] const std::string& party_of(const PodInfo& pod);

// What is to be looked at, at once or later.
template <class Key>
class Agenda {
 public:
  void add(Key key) { due_.insert(std::move(key)); }
  void add(Key key, Instant at) { later_.emplace(at, std::move(key)); }

  // The lowest that is due.
  [[nodiscard]] std::optional<Key> take(Instant now) {
    while (!later_.empty() && later_.begin()->first <= now)
      due_.insert(std::move(later_.extract(later_.begin()).value().second));
    if (due_.empty()) return std::nullopt;
    return std::move(due_.extract(due_.begin()).value());
  }
  // Of those that have yet to become due.
  [[nodiscard]] Instant next() const { return later_.empty() ? Instant::max() : later_.begin()->first; }
  [[nodiscard]] bool has_any_due() const { return !due_.empty(); }

 private:
  std::set<Key> due_;
  std::set<std::pair<Instant, Key>> later_;
};

// Why a pod waits, where the core does not know.
struct Excuse {
  std::string text;
  bool wants_nodes = false;  // More of them could help.
};

// How many of a gang's pods have their room and are staying, and how many have done their work.
struct HeadCount {
  int standing = 0;
  int succeeded = 0;
  bool is_starting = false;  // Some that stand have yet to be bound.
  std::string a_node;        // Of one that stands.
};

// What the driver's parts share.
struct Scene {
  Host host;
  Api& api;
  std::function<void()> wake;  // For another turn.
  Mirror mirror;
  Roster roster;

  std::unordered_map<std::string, Excuse> excuses;
  std::set<std::string> to_be_told;  // Pods whose reason may be new.
  std::set<std::string> doomed;      // Their job was cancelled, and they are being evicted.
  // A pod whose binding was refused stays out of any job for a while, lest its gang be taken back over and
  // over.
  struct Pause {
    std::string why;
    Instant until;
    int count = 0;
  };
  std::unordered_map<std::string, Pause> pauses;

  void excuse(const std::string& uid, Excuse why);
  // The pod's job as the core has it now. Null if it is in none that is live.
  [[nodiscard]] const Job* job_of(const std::string& uid) const;
  // Likewise its task, if that is live.
  [[nodiscard]] const Task* task_of(const std::string& uid) const;
  // Whether the pod has its room, and is staying.
  [[nodiscard]] bool stands(const PodInfo& pod) const;
  [[nodiscard]] HeadCount count_heads(const std::string& gang) const;
  // The gang's size and the like, from its object and from this pod of it.
  [[nodiscard]] Result<GroupInfo> terms_of(const PodInfo& pod) const;
  // `why` follows "cancelled by".
  void cancel(JobId job, std::string why) const;
  // For a job that is new or has other members, and for one whose pods are in no job any more.
  void enter(const Job& job);
  void release(JobId job);
};

}  // namespace muster::kube
