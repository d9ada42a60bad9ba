#include "model/standing.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "model/limits.h"

namespace muster {
namespace {

bool names(const Grant& grant, const User& user) {
  return std::ranges::count(grant.users, user.name) > 0 ||
         std::ranges::find_first_of(grant.groups, user.groups) != grant.groups.end();
}

// The root has no name, so a grant without a queue covers all.
bool covers(const Grant& grant, const Queue& queue) { return queue.is_within(grant.queue); }

}  // namespace

Standing::Standing(const Policy& policy, const User& user, Scope scope, bool owns_the_server)
    : policy_(&policy),
      user_(user),
      scope_(std::move(scope)),
      everywhere_(policy.config().security.default_role) {
  if (owns_the_server || std::ranges::count(policy.config().admins, user.name) > 0)
    everywhere_ = Role::kAdmin;
  for (const Grant& grant : policy.config().security.roles) {
    if (names(grant, user)) grants_.push_back(&grant);
  }
}

Role Standing::role_in(const Queue& queue) const {
  if (!is_in_scope(queue)) return Role::kNone;
  Role role = everywhere_;
  for (const Grant* grant : grants_) {
    if (covers(*grant, queue)) role = std::max(role, grant->role);
  }
  return std::min(role, scope_.most);
}

bool Standing::is_in_scope(const Queue& queue) const { return queue.is_within(scope_.queue); }

// An ended job's queue may be gone.
const Queue& Standing::queue_or_root(const std::string& name) const {
  const Queue* queue = policy_->find_queue(name);
  return queue == nullptr ? policy_->queues().front() : *queue;
}

Role Standing::in_queue(const std::string& queue) const { return role_in(queue_or_root(queue)); }

Role Standing::at_best() const {
  Role role = in_queue(scope_.queue);
  for (const Grant* grant : grants_) role = std::max(role, in_queue(grant->queue));
  return role;
}

bool Standing::owns(const Job& job) const {
  return job.owner.uid == user_.uid && (scope_.queue.empty() || is_in_scope(queue_or_root(job.spec->queue)));
}

// Where jobs are private, being a user is not enough. Being named as a viewer is.
bool Standing::sees_others_in(const Queue& queue) const {
  if (role_in(queue) == Role::kNone) return false;
  return !policy_->config().security.private_jobs || role_in(queue) >= Role::kQueueManager ||
         (scope_.most == Role::kViewer && everywhere_ == Role::kAdmin) ||
         std::ranges::any_of(grants_, [&](const Grant* grant) {
           const bool is_for_looking =
               grant->role == Role::kViewer || (scope_.most == Role::kViewer && grant->role > Role::kUser);
           return is_for_looking && covers(*grant, queue);
         });
}

template <class Holds>
Sight Standing::sight_where(const Holds& holds) const {
  if (holds(policy_->queues().front())) return {};
  Sight sight{.is_unlimited = false, .own = user_.uid};
  // Without a grant or a scope, all queues are alike.
  if (grants_.empty() && scope_.queue.empty()) return sight;
  for (const Queue& queue : policy_->queues()) {
    if (holds(queue)) sight.queues.insert(queue.name());
    if (!scope_.queue.empty() && is_in_scope(queue)) sight.own_only_in.insert(queue.name());
  }
  if (!scope_.queue.empty() && sight.own_only_in.empty()) sight.own.reset();
  return sight;
}

Sight Standing::sight() const {
  return sight_where([this](const Queue& queue) { return sees_others_in(queue); });
}

Sight Standing::insight() const {
  return sight_where([this](const Queue& queue) { return role_in(queue) == Role::kAdmin; });
}

Result<> Standing::check_may_submit(const Queue& leaf, int priority) const {
  const Role role = role_in(leaf);
  if (role >= Role::kQueueManager) return {};
  bool is_open = role >= Role::kUser;
  for (const Queue* queue = &leaf; queue != nullptr; queue = queue->parent)
    is_open &= queue->config->allow.empty() || includes(queue->config->allow, user_, leaf);
  if (!is_open) {
    return fail(ErrorCode::kForbidden,
                fmt::format("queue '{}' is not open to {}", leaf.name(),
                            is_in_scope(leaf) ? user_.name : "this token"),
                "choose another with --queue, or ask an administrator");
  }
  int highest = leaf.rules.max_priority.value_or(limits::kPriority);
  for (const Grant* grant : grants_) {
    if (covers(*grant, leaf)) highest = std::max(highest, grant->max_priority.value_or(highest));
  }
  if (priority <= highest) return {};
  return fail(ErrorCode::kForbidden,
              fmt::format("the priority is {}, but {} may ask for at most {} in queue '{}'", priority,
                          user_.name, highest, leaf.name()),
              "a manager of the queue can raise it with `muster update`");
}

Result<const Queue*> Standing::leaf_for(const std::string& name) const {
  const auto is_open = [this](const Queue& queue) {
    return queue.is_leaf() && check_may_submit(queue, -limits::kPriority).has_value();
  };
  Result<const Queue*> usual = policy_->leaf_for(name, user_);
  if (!name.empty() || !usual || is_open(**usual)) return usual;
  const auto other = std::ranges::find_if(policy_->queues(), is_open);
  return other == policy_->queues().end() ? *usual : &*other;
}

std::string_view role_text(Role role) {
  constexpr std::array<std::string_view, 6> kTexts{"without a role",  "a viewer",    "a user",
                                                   "a queue manager", "an operator", "an administrator"};
  return kTexts.at(std::to_underlying(role));
}

}  // namespace muster
