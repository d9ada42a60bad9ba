#include "model/policy.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/limits.h"
#include "model/text.h"

namespace muster {
namespace {

QueueRules inheriting(QueueRules own, const QueueRules& above) {
  const auto inherit = [](auto& field, const auto& from) {
    if (!field) field = from;
  };
  inherit(own.order, above.order);
  inherit(own.priority_preemption, above.priority_preemption);
  inherit(own.time_sharing, above.time_sharing);
  inherit(own.min_runtime, above.min_runtime);
  inherit(own.ageing, above.ageing);
  inherit(own.default_time, above.default_time);
  inherit(own.max_time, above.max_time);
  inherit(own.grace, above.grace);
  inherit(own.max_grace, above.max_grace);
  inherit(own.max_silence, above.max_silence);
  inherit(own.max_idle, above.max_idle);
  inherit(own.max_priority, above.max_priority);
  return own;
}

bool shares_a_group(const Audience& audience, const User& user) {
  return std::ranges::find_first_of(audience.groups, user.groups) != audience.groups.end();
}

}  // namespace

bool Queue::is_within(const std::string& ancestor) const {
  return name() == ancestor || (parent != nullptr && parent->is_within(ancestor));
}

bool includes(const Audience& audience, const User& user, const Queue& queue) {
  return std::ranges::count(audience.users, user.name) > 0 || shares_a_group(audience, user) ||
         std::ranges::any_of(audience.queues, [&](const std::string& name) { return queue.is_within(name); });
}

std::string Policy::path_of(const std::string& queue) const {
  if (queue.starts_with('/')) return queue;
  const Queue* known = find_queue(queue);
  return known == nullptr ? "/" + queue : known->path;
}

std::vector<NodeEntry> all_node_entries(const Config& config) {
  std::vector<NodeEntry> entries = config.nodes;
  for (const Pool& pool : config.pools) {
    if (pool.is_rented()) entries.push_back({.names = {pool.node_names()}, .declared = pool.declared});
  }
  return entries;
}

Prices prices_of(const Config& config) {
  Prices prices{.currency = config.prices.currency, .hourly = config.prices.hourly};
  for (const Pool& pool : config.pools) {
    if (!pool.is_rented() || pool.price <= 0) continue;
    const auto each = [&](std::int64_t thousandths) {
      return thousandths > 0 ? pool.price * 1000 / static_cast<double>(thousandths) : 0;
    };
    prices.rented[pool.name] = {
        .gpu = each(as_milli(pool.declared.gpus.value_or(DeclaredGpus{}).count).count),
        .cpu = each(pool.declared.cpus.value_or(MilliCpus{}).count)};
  }
  return prices;
}

std::size_t count_queues(const std::vector<QueueConfig>& queues) {
  std::size_t count = queues.size();
  for (const QueueConfig& queue : queues) count += count_queues(queue.queues);
  return count;
}

Policy::Policy(Config config)
    : config_(std::move(config)),
      root_{.limit = config_.resources, .user_limit = config_.user_limit, .queues = config_.queues},
      samples_(config_.resources) {
  queues_.reserve(1 + count_queues(root_.queues));  // They point at each other.
  add(root_, nullptr);

  for (std::uint64_t bit = 1; const NodeSet& set : config_.node_sets) {
    for (const std::string& node : set.nodes.names) sets_[node] |= bit;
    named_groups_.insert(set.allow.groups.begin(), set.allow.groups.end());
    bit <<= 1;
  }
  for (const Grant& grant : config_.security.roles)
    named_groups_.insert(grant.groups.begin(), grant.groups.end());
  for (const AdmissionRule& rule : config_.security.admission.rules)
    named_groups_.insert(rule.applies_to.groups.begin(), rule.applies_to.groups.end());
  for (const NodeEntry& entry : config_.nodes) {
    // Of Kubernetes' nodes, only those count that pods ask for.
    if (!entry.declared.runs_pods) add_resources(entry.declared.resources);
  }
  for (const Pool& pool : config_.pools) add(pool);
  config_.prices = prices_of(config_);
  for (const auto& resource : config_.kubernetes.resources) {
    if (node_resources_.size() < limits::kResourceSlots && samples_.insert(resource).second)
      node_resources_.push_back(resource.first);
  }
}

void Policy::add(const QueueConfig& queue, const Queue* parent) {
  const Queue& added = queues_.emplace_back(
      &queue, parent, parent == nullptr ? queue.rules : inheriting(queue.rules, parent->rules),
      static_cast<int>(queues_.size()), parent == nullptr ? "" : parent->path + "/" + queue.name);
  if (parent != nullptr) by_name_.emplace(queue.name, &added);
  named_groups_.insert(queue.default_for.groups.begin(), queue.default_for.groups.end());
  named_groups_.insert(queue.allow.groups.begin(), queue.allow.groups.end());
  for (const QueueConfig& child : queue.queues) add(child, &added);
}

void Policy::add(const Pool& pool) {
  for (const std::string& node : pool_nodes_.emplace_back(pool.node_names())) pool_of_.emplace(node, &pool);
  named_groups_.insert(pool.allow.groups.begin(), pool.allow.groups.end());
  add_resources(pool.declared.resources);
}

void Policy::add_resources(const Quantities& resources) {
  for (const auto& resource : resources) {
    if (samples_.insert(resource).second) node_resources_.push_back(resource.first);
  }
}

const Pool* Policy::find_pool(const std::string& name) const {
  const auto found = std::ranges::find(config_.pools, name, &Pool::name);
  return found == config_.pools.end() ? nullptr : &*found;
}

const Pool* Policy::pool_of(const std::string& node) const {
  const auto found = pool_of_.find(node);
  return found == pool_of_.end() ? nullptr : found->second;
}

const Queue* Policy::find_queue(const std::string& name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

Result<const Queue*> Policy::leaf_for(const std::string& name, const User& user) const {
  if (name.empty()) {
    const auto claim = [&](const Queue& queue) {
      if (!queue.is_leaf()) return 0;
      if (std::ranges::count(queue.config->default_for.users, user.name) > 0) return 3;
      return shares_a_group(queue.config->default_for, user) ? 2 : 1;
    };
    return &*std::ranges::max_element(queues_, {}, claim);
  }
  const Queue* named = find_queue(name);
  if (named != nullptr && named->is_leaf()) return named;

  std::vector<std::string> leaves;
  for (const Queue& queue : queues_) {
    if (queue.is_leaf() && (named == nullptr || queue.is_within(name))) leaves.push_back(queue.name());
  }
  if (named == nullptr)
    return fail(ErrorCode::kInvalid, "there is no queue " + in_quotes(name), suggest(name, leaves));
  return fail(ErrorCode::kInvalid,
              fmt::format("queue '{}' has queues beneath it, and jobs go only to those", name),
              "choose among " + listed(leaves));
}

std::uint64_t Policy::sets_of(const std::string& node) const {
  const auto found = sets_.find(node);
  return found == sets_.end() ? 0 : found->second;
}

std::optional<Quantity> Policy::sample_of(const std::string& resource) const {
  const auto found = samples_.find(resource);
  return found == samples_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace muster
