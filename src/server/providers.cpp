#include "server/providers.h"

#include <fmt/core.h>

#include <algorithm>
#include <list>

#include "model/text.h"
#include "os/clock.h"
#include "os/log.h"

namespace muster::server {
namespace {

using Phase = Machine::Phase;
using Lines = std::vector<MachineLine>;

constexpr Duration kPauseWhileBusy = 5s;
constexpr Duration kPauseWhileQuiet = 1min;
constexpr std::size_t kCreationsAtOnce = 8;

bool needs_its_provider(const Node& node) {
  return node.is_in(Phase::kStopping) || (node.is_in(Phase::kStarting) && !node.machine->created) ||
         (node.is_in(Phase::kUp) && node.presence == Presence::kDown);
}

std::string names_in(const Lines& machines) {
  std::vector<std::string> names(machines.size());
  std::ranges::transform(machines, names.begin(),
                         [](const MachineLine& each) { return each.node.empty() ? each.id : each.node; });
  return listed(names);
}

// Every user sees a provider's message, which may be a trace of its commands, and may be cut off anywhere.
std::string without_tokens(std::string text) {
  constexpr std::string_view kKind = "join-m";
  for (std::size_t at = text.find(kKind); at != std::string::npos; at = text.find(kKind, at)) {
    at += kKind.size();
    text.replace(at, text.find_first_not_of("0123456789abcdefmnp.-", at) - at, "...");
  }
  return text;
}

// All that says where its provider looks for machines.
std::string place_of(const Pool& pool) {
  std::string place = "provider: " + pool.provider;
  for (const char* key : {"region", "profile", "endpoint_url", "dir"}) {
    if (const auto setting = pool.settings.find(key); setting != pool.settings.end())
      place += fmt::format(", {}: {}", key, setting->second);
  }
  return place;
}

std::string place_setting(const std::string& pool) { return "place_of_pool_" + pool; }

Result<> check_finds_machine(const Node& node, const std::string& place, const Config& next) {
  const auto pool = std::ranges::find(next.pools, node.machine->pool, &Pool::name);
  if (pool == next.pools.end() || !pool->is_rented() || !node.machine->created || place_of(*pool) == place)
    return {};
  return fail(ErrorCode::kConflict,
              fmt::format("pool '{}' has machines, which it would not find in another place", pool->name),
              fmt::format("keep `{}` until they are off, and add a pool for the new place", place));
}

// Jobs would be given GPUs that its machines don't have.
Result<> check_keeps_gpus(const control::Cluster& cluster, const Pool& pool, const Config& next) {
  const auto gpus_of = [](const Pool& some) {
    const DeclaredGpus gpus = some.declared.gpus.value_or(DeclaredGpus{});
    return std::pair(gpus.type, gpus.count);
  };
  const auto changed = std::ranges::find(next.pools, pool.name, &Pool::name);
  if (changed == next.pools.end() || gpus_of(*changed) == gpus_of(pool) ||
      std::ranges::none_of(cluster.policy().nodes_of(pool), [&](const std::string& name) {
        return cluster.find_node(name)->is_in(Phase::kUp);
      }))
    return {};
  return fail(ErrorCode::kConflict, fmt::format("pool '{}' has machines with other GPUs", pool.name),
              "add a pool for the new kind, or wait until they are off");
}

}  // namespace

// One pool's. It has one round under way at most, so that a list is never older than a creation.
class Providers::Keeper : public std::enable_shared_from_this<Keeper> {
 public:
  Keeper(Providers& all, std::string pool) : all_(all), name_(std::move(pool)), pause_(all.loop_) {}

  void stir() {
    is_stirred_ = true;
    if (!is_in_round_) pause_.after(0s, [this] { list(); });
  }

 private:
  struct Work {
    Lines unwanted;
    std::map<std::string, Lines> batches;
  };

  [[nodiscard]] const control::Cluster& cluster() const { return all_.engine_.cluster(); }
  [[nodiscard]] const Pool& pool() const { return *cluster().policy().find_pool(name_); }

  [[nodiscard]] std::vector<NodePtr> nodes() const {
    const std::vector<std::string>& names = cluster().policy().nodes_of(pool());
    std::vector<NodePtr> found(names.size());
    std::ranges::transform(names, found.begin(),
                           [this](const std::string& name) { return cluster().find_node(name); });
    return found;
  }

  // Of those, the nodes that still have that machine.
  [[nodiscard]] std::vector<std::string> still_current(const Lines& machines) const {
    std::vector<std::string> names;
    for (const MachineLine& line : machines) {
      const NodePtr node = cluster().find_node(line.node);
      if (node && node->machine && node->machine->id == line.id) names.push_back(line.node);
    }
    return names;
  }

  void call(std::string_view action, const Lines& machines,
            std::function<void(const net::Script::Outcome&)> then) {
    const auto script = scripts_.emplace(scripts_.end());
    script->emplace(all_.loop_, provider_call(pool(), all_.hooks_.site(), action, machines),
                    [this, script, then = std::move(then)](const net::Script::Outcome& outcome) {
                      scripts_.erase(script);
                      then(outcome);
                    });
  }

  void note_failure(std::string_view action, const Lines& machines, const std::string& why) {
    const std::string text = fmt::format("its provider's {} failed: {}", action, why);
    if (std::exchange(last_failure_, text) != text) os::warn("pool {}: {}", name_, text);
    all_.engine_.change().provider_failed(name_, still_current(machines), text, os::now());
  }

  void list() {
    is_in_round_ = true;
    is_stirred_ = false;
    Lines known;
    for (const NodePtr& node : nodes()) {
      if (!pool().is_rented() || !node->is_in(Phase::kOff))
        known.push_back({.id = pool().is_rented() ? node->machine->id : node->name, .node = node->name});
    }
    call("list", known, [this](const net::Script::Outcome& outcome) {
      const Result<std::set<std::string>> listed =
          outcome.succeeded ? machine_ids_in(outcome.answer) : fail(ErrorCode::kUnavailable, outcome.text);
      if (listed && all_.engine_.writable()) {
        put_on_record(reconcile(*listed));
        return;
      }
      if (!listed) note_failure("list", uncreated(), listed.error().message);
      end_round();
    });
  }

  [[nodiscard]] Lines uncreated() const {
    Lines lines;
    for (const NodePtr& node : nodes()) {
      if (node->is_in(Phase::kStarting) && !node->machine->created)
        lines.push_back({.id = node->machine->id, .node = node->name});
    }
    return lines;
  }

  // A cloud may take a while to list what it has made, and an agent that is connected knows best.
  [[nodiscard]] bool has_vanished(const Node& node) const {
    if (node.presence != Presence::kDown || !node.machine->created) return false;
    return node.is_in(Phase::kUp) ||
           (pool().is_rented() && *node.machine->created + pool().timeout <= os::now());
  }

  Work reconcile(std::set<std::string> listed) {
    Work work;
    for (const NodePtr& node : nodes()) {
      if (node->is_in(Phase::kOff)) continue;
      const Machine& machine = *node->machine;
      const MachineLine line{.id = machine.id, .node = node->name};
      const bool is_listed = listed.erase(machine.id) > 0;
      if (machine.phase == Phase::kStopping) {
        // Also one that is not listed, since its creation may have left something behind.
        const bool is_gone = !is_listed && deleted_.erase(machine.id) > 0;
        is_gone ? all_.engine_.change().machine_gone(node->name, os::now()) : work.unwanted.push_back(line);
      } else if (is_listed) {
        if (!machine.created) all_.engine_.change().machine_created(node->name, os::now());
      } else if (!machine.created) {
        if (work.batches.size() < kCreationsAtOnce || work.batches.contains(machine.batch))
          work.batches[machine.batch].push_back(line);
        is_stirred_ = true;
      } else if (has_vanished(*node)) {
        all_.engine_.change().machine_gone(node->name, os::now());
      }
    }
    // One of the site's own may have been switched on by hand, and will join.
    for (const std::string& stray : pool().is_rented() ? listed : std::set<std::string>())
      work.unwanted.push_back({.id = stray});
    return work;
  }

  // The commit also proves that this server still leads, and so knows of every machine.
  void put_on_record(Work work) {
    const auto audit = [this](const char* action, const Lines& machines) {
      os::log("pool {}: {} {}", name_, action, names_in(machines));
      all_.auditor_.write({.from = "server",
                           .action = fmt::format("{}Machines", action),
                           .subject = name_,
                           .detail = names_in(machines)});
    };
    if (!work.unwanted.empty()) audit("delete", work.unwanted);
    for (const auto& [batch, machines] : work.batches) audit("create", machines);
    if (!work.batches.empty()) all_.engine_.batch().settings[place_setting(name_)] = place_of(pool());
    all_.engine_.when_durable([alive = weak_from_this(), work = std::move(work)](const Result<>& durable) {
      if (const auto self = alive.lock()) self->carry_out(durable ? work : Work{});
    });
  }

  void carry_out(const Work& work) {
    if (!work.unwanted.empty()) remove(work.unwanted);
    for (const auto& [batch, machines] : work.batches) create(machines);
    end_round();
  }

  void remove(const Lines& machines) {
    call("delete", machines, [this, machines](const net::Script::Outcome& outcome) {
      if (!outcome.succeeded) note_failure("delete", {}, outcome.text);
      for (const MachineLine& machine : machines)
        is_stirred_ |= !machine.node.empty() && deleted_.insert(machine.id).second;
      end_round();
    });
  }

  void create(Lines machines) {
    for (MachineLine& machine : machines)
      machine.token = pool().is_rented() ? all_.hooks_.token_for(machine.id) : "";
    call("create", machines, [this, machines](const net::Script::Outcome& outcome) {
      if (!outcome.succeeded) note_failure("create", machines, without_tokens(outcome.text));
      for (const std::string& node : outcome.succeeded ? still_current(machines) : std::vector<std::string>())
        all_.engine_.change().machine_created(node, os::now());
      end_round();
    });
  }

  // Unless a call of it is still under way.
  void end_round() {
    if (!scripts_.empty()) return;
    is_in_round_ = false;
    const bool is_busy = std::ranges::any_of(nodes(), [](const NodePtr& node) {
      return node->is_in(Phase::kStarting) || needs_its_provider(*node);
    });
    const Duration pause = is_busy ? kPauseWhileBusy : kPauseWhileQuiet;
    pause_.after(is_stirred_ && all_.engine_.writable() ? 0s : pause, [this] { list(); });
  }

  Providers& all_;
  std::string name_;
  std::list<std::optional<net::Script>> scripts_;
  std::set<std::string> deleted_;  // Those that are stopping, and for which that has been tried.
  std::string last_failure_;
  bool is_in_round_ = false;
  bool is_stirred_ = false;
  net::Timer pause_;
};

Result<> check_finds_machines(const control::Cluster& cluster, const Config& next) {
  for (const Pool& pool : cluster.config().pools) {
    MUSTER_TRY(check_keeps_gpus(cluster, pool, next));
    const std::string place = place_of(pool);
    for (const std::string& name : cluster.policy().nodes_of(pool))
      MUSTER_TRY(check_finds_machine(*cluster.find_node(name), place, next));
  }
  return {};
}

Result<> check_finds_machines(std::span<const Node> saved, store::Store& store, const Config& next) {
  const Result<store::Settings> settings = store.settings();
  MUSTER_TRY(settings);
  const Policy policy(next);
  for (const Node& node : saved) {
    MUSTER_TRY(control::check_keeps_machine(policy, node));
    const auto place = node.machine ? settings->find(place_setting(node.machine->pool)) : settings->end();
    if (place != settings->end()) MUSTER_TRY(check_finds_machine(node, place->second, next));
  }
  return {};
}

Providers::Providers(net::Loop& loop, Engine& engine, Auditor& auditor, Hooks hooks)
    : loop_(loop), engine_(engine), auditor_(auditor), hooks_(std::move(hooks)) {
  configure();
}

Providers::~Providers() = default;

void Providers::configure() {
  const Policy& policy = engine_.cluster().policy();
  std::erase_if(keepers_, [&](const auto& entry) { return policy.find_pool(entry.first) == nullptr; });
  for (const Pool& pool : policy.config().pools) {
    std::shared_ptr<Keeper>& keeper = keepers_[pool.name];
    if (!keeper) keeper = std::make_shared<Keeper>(*this, pool.name);
    keeper->stir();
  }
}

void Providers::follow(const Changes& changes) {
  for (const NodePtr& node : changes.nodes) {
    const auto keeper = node->machine ? keepers_.find(node->machine->pool) : keepers_.end();
    if (keeper == keepers_.end()) continue;
    if (needs_its_provider(*node)) keeper->second->stir();
    // Its connection may outlive it.
    const NodePtr present = engine_.cluster().find_node(node->name);
    if (present && present->is_at_rest() && present->presence == Presence::kDown)
      hooks_.hang_up_on(node->name);
  }
}

}  // namespace muster::server
