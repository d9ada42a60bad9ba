#pragma once

#include <set>
#include <string>
#include <vector>

#include "model/job.h"
#include "model/policy.h"

namespace muster {

// Which jobs someone may see. It stands alone, so any thread may ask it.
struct Sight {
  bool is_unlimited = true;
  std::optional<Uid> own;
  std::set<std::string> own_only_in;  // If empty, anywhere.
  std::set<std::string> queues;       // Anyone's.

  [[nodiscard]] bool takes_in(const Job& job) const {
    return takes_in(job.spec->queue, job.owner.uid == own);
  }
  [[nodiscard]] bool takes_in(const std::string& queue, bool is_own) const {
    return is_unlimited || queues.contains(queue) ||
           (is_own && (own_only_in.empty() || own_only_in.contains(queue)));
  }
};

// What one user may do with one credential. The policy must outlive it.
class Standing {
 public:
  // `user` has its groups. One who `owns_the_server` is an administrator whatever the policy says.
  Standing(const Policy& policy, const User& user, Scope scope, bool owns_the_server);

  // Over the cluster as a whole, over the jobs of that queue, and wherever it is highest.
  [[nodiscard]] Role in_cluster() const { return role_in(policy_->queues().front()); }
  [[nodiscard]] Role in_queue(const std::string& queue) const;
  [[nodiscard]] Role at_best() const;

  [[nodiscard]] bool owns(const Job& job) const;
  [[nodiscard]] bool sees(const Job& job) const {
    return owns(job) || sees_others_in(queue_or_root(job.spec->queue));
  }
  // Its output, its script and its paths.
  [[nodiscard]] bool reads(const Job& job) const {
    return owns(job) || in_queue(job.spec->queue) == Role::kAdmin;
  }
  [[nodiscard]] Sight sight() const;
  // Whose insides it may read.
  [[nodiscard]] Sight insight() const;

  [[nodiscard]] Result<> check_may_submit(const Queue& leaf, int priority) const;
  // The leaf of that name. Without a name, the user's default, or if that is closed to them one that is open.
  [[nodiscard]] Result<const Queue*> leaf_for(const std::string& name) const;

 private:
  [[nodiscard]] Role role_in(const Queue& queue) const;
  [[nodiscard]] bool is_in_scope(const Queue& queue) const;
  [[nodiscard]] bool sees_others_in(const Queue& queue) const;
  [[nodiscard]] const Queue& queue_or_root(const std::string& name) const;
  template <class Holds>
  [[nodiscard]] Sight sight_where(const Holds& holds) const;

  const Policy* policy_;
  User user_;
  Scope scope_;
  Role everywhere_;
  std::vector<const Grant*> grants_;
};

// "a viewer", "an operator".
[[nodiscard]] std::string_view role_text(Role role);

}  // namespace muster
