#include "model/config_checks.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/limits.h"
#include "model/policy.h"
#include "model/text.h"

namespace muster {
namespace {

bool is_built_in(const std::string& resource) {
  return resource == "gpus" || resource == "cpus" || resource == "memory" || resource.starts_with("gpus.");
}

// What bounds an amount of `resource`: the entry of that name, and for one model of GPU also that for all.
std::optional<Quantity> bound_on(const Quantities& bounds, const std::string& resource) {
  std::optional<Quantity> least;
  for (const auto& [name, amount] : bounds) {
    if (name == resource || (name == "gpus" && resource.starts_with("gpus.")))
      least = std::min(least.value_or(amount), amount);
  }
  return least;
}

class Checker {
 public:
  explicit Checker(const Config& config) : policy_(config) {}

  std::vector<Contradiction> run() {
    check_resources();
    for (const Queue& queue : policy_.queues()) {
      key_ = queue.parent == nullptr ? "user_limit" : "queues";
      entry_ = queue.name();
      check_user_limit(queue.config->user_limit);
      if (queue.parent != nullptr) check_queue(queue);
    }
    key_ = "node_sets";
    for (const NodeSet& set : policy_.config().node_sets) check_node_set(set);
    key_ = "pools";
    for (const Pool& pool : policy_.config().pools) check_pool(pool);
    entry_.clear();
    check_queues_in(policy_.config().security);
    check_prices(policy_.config().prices);
    key_ = "budgets";
    for (const Budget& budget : policy_.config().budgets) check_budget(budget);
    check_kubernetes(policy_.config().kubernetes);
    return std::move(found_);
  }

 private:
  void report(std::string message, std::string hint = {}) {
    found_.push_back(
        {.key = key_, .entry = entry_, .error = {.message = std::move(message), .hint = std::move(hint)}});
  }

  void check_name(std::string_view what, const std::string& name) {
    if (const Result<> valid = validate_name(what, name); !valid)
      report(valid.error().message, valid.error().hint);
  }

  void check_resource(const std::string& name, Quantity amount) {
    check_name("resource", name);
    if (is_built_in(name) || name == "jobs")
      report(fmt::format("'{}' can't be the name of a resource", name));
    if (policy_.sample_of(name).value_or(amount).is_size != amount.is_size) {
      report(fmt::format("'{}' is a size in one place and a count in another", name),
             "give it a unit everywhere, or nowhere");
    }
  }

  void check_resources() {
    const Config& config = policy_.config();
    key_ = "resources";
    for (const auto& [name, amount] : config.resources) check_resource(name, amount);
    key_ = "nodes";
    for (const NodeEntry& entry : config.nodes) {
      for (const auto& [name, amount] : entry.declared.resources) {
        check_resource(name, amount);
        if (config.resources.contains(name))
          report(fmt::format("'{}' is a resource both of nodes and of the cluster", name));
      }
    }
    if (policy_.node_resources().size() > limits::kNodeResources) {
      report(fmt::format("nodes have {} named resources; the limit is {}", policy_.node_resources().size(),
                         limits::kNodeResources));
    }
  }

  void check_user_limit(const UserLimit& limit) {
    if (limit.running.value_or(0) < 0 || limit.waiting.value_or(0) < 0)
      report("a user's limit can't be negative");
  }

  void check_quota(const Queue& queue, const Quantities& quota) {
    for (const auto& [resource, amount] : quota) {
      // An extended resource of Kubernetes is a count, and needs no declaring.
      const std::optional<Quantity> sample = is_built_in(resource) || resource.contains('/')
                                                 ? Quantity{.is_size = resource == "memory"}
                                                 : policy_.sample_of(resource);
      if (!sample) {
        std::vector<std::string> known = policy_.node_resources();
        known.insert(known.begin(), {"gpus", "gpus.MODEL", "cpus", "memory"});
        for (const auto& [name, total] : policy_.config().resources) known.push_back(name);
        report(fmt::format("queue '{}' names the unknown resource {}", queue.name(), in_quotes(resource)),
               suggest(resource, known));
      } else if (sample->is_size != amount.is_size && amount.count != 0) {
        report(fmt::format("queue '{}' gives {} as {}", queue.name(), resource, to_text(amount)),
               sample->is_size ? "it is a size, so give it a unit" : "it is a count, so give it no unit");
      }
    }
  }

  void check_guarantees(const Queue& queue) {
    const QueueConfig& own = *queue.config;
    for (const auto& [resource, amount] : own.guarantee) {
      for (const Queue* above = &queue; above != nullptr; above = above->parent) {
        const std::optional<Quantity> limit = bound_on(above->config->limit, resource);
        if (!limit || amount.count <= limit->count) continue;
        report(fmt::format(
            "queue '{}' is guaranteed {}, but {} is limited to {}", own.name, amount_of(resource, amount),
            above->parent == nullptr ? "the cluster" : in_quotes(above->name()), to_text(*limit)));
        break;
      }
    }
    for (const auto& [bounds, what] : {std::pair(&own.guarantee, "guarantee"), {&own.limit, "limit"}}) {
      for (const auto& [resource, bound] : *bounds) check_sum(own, resource, bound, what);
    }
  }

  void check_sum(const QueueConfig& parent, const std::string& resource, Quantity bound,
                 std::string_view what) {
    Quantity sum{.is_size = bound.is_size};
    std::vector<std::string> parts;
    for (const QueueConfig& child : parent.queues) {
      std::int64_t named = 0;
      std::int64_t by_model = 0;
      for (const auto& [name, amount] : child.guarantee) {
        if (name == resource) named = amount.count;
        if (resource == "gpus" && name.starts_with("gpus.")) by_model += amount.count;
      }
      const Quantity part{.count = std::max(named, by_model), .is_size = bound.is_size};
      if (part.count > 0) parts.push_back(fmt::format("'{}' {}", child.name, to_text(part)));
      sum.count += part.count;
    }
    if (sum.count <= bound.count) return;
    report(fmt::format("the queues beneath '{}' are guaranteed {} ({}), but its own {} is {}", parent.name,
                       amount_of(resource, sum), listed(parts), what, to_text(bound)));
  }

  void check_times(std::optional<Duration> usual, std::optional<Duration> longest) {
    if (usual == 0s || longest == 0s)
      report(fmt::format("'{}' has a time limit of 0s", entry_), "leave it out for none");
    if (usual && longest && usual > longest) {
      report(fmt::format("'{}' has a default_time of {}, above its max_time of {}", entry_, to_text(*usual),
                         to_text(*longest)));
    }
  }

  void check_queue(const Queue& queue) {
    const QueueConfig& own = *queue.config;
    check_name("queue", own.name);
    if (policy_.find_queue(own.name) != &queue)
      report(fmt::format("there are two queues named '{}'", own.name), "names are unique in the whole tree");
    if (own.weight.count <= 0 || own.weight.is_size)
      report(fmt::format("queue '{}' needs a weight above 0", own.name));
    if (own.rules.ageing && (own.rules.ageing->every < 1s || own.rules.ageing->up_to < 1 ||
                             own.rules.ageing->up_to > limits::kPriority)) {
      report(fmt::format("the ageing of queue '{}' needs `every` of at least 1s, and `up_to` from 1 to {}",
                         own.name, limits::kPriority));
    }
    if (!own.default_for.queues.empty() || (!queue.is_leaf() && !own.default_for.empty())) {
      report(fmt::format("queue '{}' can't have that default_for", own.name),
             "only a leaf can, and for users and groups");
    }
    if (!own.allow.queues.empty())
      report(fmt::format("queue '{}' can allow users and groups, but no queues", own.name));
    for (const std::string& user : own.default_for.users) {
      const auto [first, added] = default_of_.emplace(user, own.name);
      if (!added)
        report(fmt::format("both '{}' and '{}' are the default queue of {}", first->second, own.name, user));
    }
    check_times(queue.rules.default_time, queue.rules.max_time);
    if (own.rules.max_silence.value_or(1s) < 1s || own.rules.max_idle.value_or(1s) < 1s)
      report(fmt::format("the max_silence and max_idle of queue '{}' must be at least 1s", own.name));
    if (const std::optional<Duration> above = queue.parent->rules.max_time;
        above && own.rules.max_time > above) {
      report(fmt::format("queue '{}' has a max_time of {}, above the {} of '{}'", own.name,
                         to_text(*queue.rules.max_time), to_text(*above), queue.parent->name()));
    }
    check_quota(queue, own.guarantee);
    check_quota(queue, own.limit);
    check_guarantees(queue);
  }

  void check_queues_in(const Security& security) {
    const auto check = [this](const std::string& queue) {
      if (policy_.find_queue(queue) == nullptr) report("there is no queue " + in_quotes(queue));
    };
    key_ = "roles";
    for (const Grant& grant : security.roles) {
      if (!grant.queue.empty()) check(grant.queue);
    }
    key_ = "admission";
    for (const AdmissionRule& rule : security.admission.rules)
      std::ranges::for_each(rule.applies_to.queues, check);
  }

  void check_kubernetes(const KubernetesRules& rules) {
    constexpr int kMostConnections = 256;
    key_ = "kubernetes";
    for (const auto& [space, queues] : rules.namespaces) {
      for (const std::string& queue : queues) {
        if (policy_.find_queue(queue) == nullptr)
          report(
              fmt::format("namespace {} is given the unknown queue {}", in_quotes(space), in_quotes(queue)));
      }
    }
    if (rules.connections < 1 || rules.connections > kMostConnections)
      report(fmt::format("connections must be from 1 to {}", kMostConnections));
  }

  void check_prices(const Prices& prices) {
    key_ = "prices";
    for (const auto& [resource, price] : prices.hourly) {
      if (!is_built_in(resource) || resource == "memory")
        report(in_quotes(resource) + " can't have a price", "gpus, gpus.MODEL and cpus can, for an hour");
      if (price < 0 || price > limits::kPrice)
        report(fmt::format("the price of {} is not from 0 to {:.0f}", in_quotes(resource), limits::kPrice));
    }
    key_ = "currency";
    constexpr std::size_t kLongestCurrency = 16;
    const auto is_control = [](unsigned char letter) { return letter < ' '; };
    if (prices.currency.size() > kLongestCurrency || std::ranges::any_of(prices.currency, is_control))
      report(in_quotes(prices.currency) + " is not a currency", "give a short name or a sign, like EUR");
  }

  void check_budget(const Budget& budget) {
    const std::string own =
        "the budget of " + BudgetStatus{.queue = budget.queue, .user = budget.user}.holder();
    const double amount = budget.gpu_hours.value_or(budget.cost.value_or(0));
    if (!budget.queue.empty() && policy_.find_queue(budget.queue) == nullptr)
      report("there is no queue " + in_quotes(budget.queue));
    if (budget.each_user && !budget.user.empty())
      report(own + " is for one user and for each", "leave one out");
    if (budget.gpu_hours.has_value() == budget.cost.has_value()) {
      report(own + " needs either gpu_hours or cost", "for both, list two budgets");
    } else if (amount < 1e-6 || amount > limits::kBudget) {
      report(fmt::format("{} must be from a millionth to {}", own, limits::kBudget));
    }
    if (budget.cost && policy_.config().prices.empty())
      report(own + " is in money, but nothing has a price", "add `prices`, like {gpus: 2.5}");
    if (budget.warn_at < 1 || budget.warn_at > 100) report(own + " needs a warn_at from 1 to 100 percent");
  }

  void check_node_set(const NodeSet& set) {
    entry_ = set.name;
    check_name("node set", set.name);
    const std::vector<NodeSet>& all = policy_.config().node_sets;
    if (&*std::ranges::find(all, set.name, &NodeSet::name) != &set)
      report(fmt::format("there are two node sets named '{}'", set.name));
    for (const std::string& queue : set.allow.queues) {
      if (policy_.find_queue(queue) == nullptr)
        report(fmt::format("node set '{}' allows the unknown queue {}", set.name, in_quotes(queue)));
    }
    check_times(set.default_time, set.max_time);
  }

  void check_pool(const Pool& pool) {
    entry_ = pool.name;
    if (policy_.find_pool(pool.name) != &pool)
      report(fmt::format("there are two pools named '{}'", pool.name));
    for (const std::string& queue : pool.allow.queues) {
      if (policy_.find_queue(queue) == nullptr)
        report(fmt::format("pool '{}' allows the unknown queue {}", pool.name, in_quotes(queue)));
    }
    for (const auto& [name, amount] : pool.declared.resources) check_resource(name, amount);
    const std::vector<std::string>& nodes = policy_.nodes_of(pool);
    const auto shared =
        std::ranges::find_if(nodes, [&](const std::string& node) { return policy_.pool_of(node) != &pool; });
    if (shared != nodes.end()) report(fmt::format("node {} is in two pools", *shared));
    for (const NodeEntry& entry : pool.is_rented() ? policy_.config().nodes : std::span<const NodeEntry>()) {
      const auto clash = std::ranges::find(entry.names.names, &pool,
                                           [&](const std::string& node) { return policy_.pool_of(node); });
      if (clash != entry.names.names.end())
        report(fmt::format("{} is the name of a node of pool '{}', and is listed under `nodes`", *clash,
                           pool.name),
               "rename one");
    }
  }

  Policy policy_;
  std::string key_;
  std::string entry_;
  std::map<std::string, std::string> default_of_;
  std::vector<Contradiction> found_;
};

}  // namespace

std::vector<Contradiction> contradictions_in(const Config& config) {
  const auto only = [](std::string key, std::string message, std::string hint = {}) {
    return std::vector<Contradiction>{
        {.key = std::move(key), .error = {.message = std::move(message), .hint = std::move(hint)}}};
  };
  if (config.queues.empty())
    return only("queues", "the list is empty", "leave the key out for one queue, `default`");
  if (count_queues(config.queues) > limits::kQueues)
    return only("queues", fmt::format("beyond the limit of {} queues", limits::kQueues));
  if (config.node_sets.size() > limits::kNodeSets)
    return only("node_sets", fmt::format("beyond the limit of {} node sets", limits::kNodeSets));
  std::int64_t pool_nodes = 0;
  for (const Pool& pool : config.pools) pool_nodes += pool.most_nodes();
  if (config.pools.size() > limits::kPools || pool_nodes > limits::kNodes)
    return only("pools", fmt::format("beyond the limit of {} pools with {} nodes in all", limits::kPools,
                                     limits::kNodes));
  if (config.budgets.size() > limits::kBudgets)
    return only("budgets", fmt::format("beyond the limit of {} budgets", limits::kBudgets));
  if (config.topology.size() > limits::kLevels)
    return only("topology", fmt::format("beyond the limit of {} levels", limits::kLevels));
  for (const std::string& level : config.topology) {
    if (level.empty()) return only("topology", "a level has no name");
    if (std::ranges::count(config.topology, level) > 1)
      return only("topology", fmt::format("the level {} is listed twice", in_quotes(level)));
  }
  return Checker(config).run();
}

}  // namespace muster
