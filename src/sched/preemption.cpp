#include "sched/preemption.h"

#include <algorithm>
#include <queue>
#include <ranges>

#include "model/prefetch.h"
#include "sched/filling.h"
#include "sched/gathering.h"
#include "sched/quota.h"
#include "sched/rights.h"
#include "sched/rivals.h"
#include "sched/seating.h"
#include "sched/trial.h"

namespace muster::sched {
namespace {

constexpr int kStepsOnANode = 600;
constexpr std::size_t kNeighbours = 512;  // In the domains of the victims, besides two for each task.

struct NodePlan {
  Harm harm;
  std::vector<Target> targets;
};

// All at once, since in a large cluster each is a cache miss, and planning would meet them one by one.
void fetch_occupants(const std::vector<Spot>& spots) {
  constexpr std::size_t kWhatClaimsRead = 96;
  for (const Spot& spot : spots) {
    for (const Occupant& occupant : spot.node->occupants) prefetch(&occupant);
  }
  for (const Spot& spot : spots) {
    for (const Occupant& occupant : spot.node->occupants) prefetch(occupant.job, kWhatClaimsRead);
  }
}

class Planner {
 public:
  Planner(Board& board, const Waiter& job, const Offers& offers, const Charge& charge, const Movable& movable)
      : board_(board),
        job_(job),
        offers_(offers),
        likely_charge_(charge),
        rights_(board, job, charge),
        view_{.job = job,
              .now = board.now,
              .absent = Viewpoint::Absent::kVictims,
              .filling = job.shape->shape->fills} {
    if (movable) rights_.only_move(movable);
  }

  // Only once.
  std::optional<Eviction> plan() {
    if (!find_eligible() || !get_under_limits(likely_charge_)) return std::nullopt;
    for (const int group : job_.shape->choosiest_first) {
      if (!place(group)) return std::nullopt;
    }
    const Charge charge = charge_of(job_, spots_);
    if (!get_under_limits(charge)) return std::nullopt;
    spare_whom_we_can(charge);

    for (Spot& spot : spots_) widen(spot, view_at(spot));

    Eviction eviction{.claim = {.kind = Promise::Kind::kClaim,
                                .start = board_.now,
                                .from = board_.now,
                                .spots = spots_,
                                .charge = charge}};

    for (const Target& target : trial_.taken()) {
      eviction.victims.push_back(
          {.job = target.job->id,
           .why = {
               .claim = target.claim, .by = job_.id, .text = rights_.justify(target.claim, *target.job)}});
      eviction.claim.victims.push_back(target.job->id);
      eviction.claim.start = std::max(eviction.claim.start, board_.now + target.job->spec->stop_grace());
    }
    await_those_stopping(eviction.claim);

    // By then a booking or a reservation may be too near.
    view_.now = eviction.claim.start;
    if (!std::ranges::all_of(spots_, [&](const Spot& spot) { return has_room(spot); })) return std::nullopt;
    if (view_.filling) eviction.claim.fills = filled_by_claim(board_, job_, spots_);
    if (would_lose_its_claim(board_, job_, eviction.claim)) return std::nullopt;
    return eviction;
  }

 private:
  // Returns whether there is anyone to evict, or anyone being evicted for this job.
  bool find_eligible() {
    bool resumes = false;
    if (const auto own = board_.yielding_to.find(job_.id); own != board_.yielding_to.end()) {
      for (const JobId id : own->second) {
        Running& filler = board_.running.at(id);
        resumes |= filler.stopping;
        if (rights_.over(filler)) eligible_.push_back(&filler);
      }
    }
    if (!rights_.reach_other_leaves()) {
      rights_.gather(job_.path->leaf(), sample_size_, eligible_);
      return resumes || !eligible_.empty();
    }
    // Each pass begins its sample at another leaf, so that none is always picked on, and none is never looked
    // at.
    const std::vector<Account*>& leaves = board_.accounts.leaves();
    for (std::size_t step = 0; step < leaves.size() && eligible_.size() < sample_size_; ++step) {
      rights_.gather(*leaves[(board_.passes + step) % leaves.size()], sample_size_, eligible_);
    }
    return resumes || !eligible_.empty();
  }

  // A victim on several nodes that are all needed is charged to each in part.
  [[nodiscard]] std::optional<Target> target_of(Running& victim, int nodes_wanted = 1) const {
    const std::optional<Claim> claim = victim.taken ? std::nullopt : rights_.over(victim);
    if (!claim) return std::nullopt;
    const auto shared_by =
        static_cast<double>(std::min<std::int64_t>(std::ssize(victim.nodes), nodes_wanted));
    return Target{.job = &victim,
                  .harm = {.kills = victim.spare_nodes == 0,
                           .interactive = victim.spec->interactive ? 1 : 0,
                           .highest_priority = victim.priority,
                           .unsaved = unsaved_work(victim, board_.now) / shared_by,
                           .victims = 1},
                  .claim = *claim};
  }

  bool get_under_limits(const Charge& charge) {
    while (const std::optional<Shortage> shortage = shortage_for(board_, charge, view_)) {
      if (shortage->kind > Shortage::Kind::kHeld) return false;
      std::optional<Target> best;
      for (Running* victim : eligible_) {
        if (victim->charge[shortage->dimension] == 0 ||
            std::ranges::count(victim->path->all, shortage->account) == 0)
          continue;
        const std::optional<Target> target = target_of(*victim);
        if (target && (!best || target->harm < best->harm)) best = target;
      }
      if (!best) return false;
      trial_.take(*best);
    }
    return true;
  }

  [[nodiscard]] Viewpoint view_at(const Spot& spot) const {
    Viewpoint view = view_;
    view.swapping = !view.filling && !spot.node->holds.empty() && only_swaps(job_, spot);
    return view;
  }

  [[nodiscard]] bool has_room(Spot spot) const { return widen(spot, view_at(spot)) >= job_.length; }

  [[nodiscard]] std::vector<Spot> candidates(int group) const {
    const GangRules& rules = job_.shape->rules[group];
    std::vector<NodeSlot*> nodes;
    for (const Running* victim : eligible_)
      nodes.insert(nodes.end(), victim->nodes.begin(), victim->nodes.end());
    for (const JobId id : board_.stopping | std::views::take(sample_size_)) {
      std::ranges::copy(board_.running.at(id).nodes, std::back_inserter(nodes));
    }
    add_neighbours(board_.nodes, rules,
                   board_.running.size() <= kVictimsSampled
                       ? board_.nodes.size()
                       : kNeighbours + (2 * static_cast<std::size_t>(rules.nodes)),
                   nodes);
    for (const Offer* offer : offers_[group]) {
      board_.nodes.each_with_room(*offer, [&,
                                           left = rules.nodes + std::ssize(spots_)](NodeSlot& node) mutable {
        nodes.push_back(&node);
        return !node.holds.empty() || --left > 0 || rules.spread || rules.within ? Next::kNode : Next::kStop;
      });
    }
    for (const NodeSlot* node : nodes) prefetch(node);
    std::ranges::sort(nodes, {}, &NodeSlot::number);
    nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());

    const Seating seating(board_.nodes, *job_.shape, group, spots_);
    std::vector<Spot> spots;
    for (NodeSlot* node : nodes) {
      const auto offer = std::ranges::find(offers_[group], node->kind, &Offer::kind);
      if (offer == offers_[group].end() || !node->suits(**offer) || node->absence) continue;
      seating.each_seat(*node, **offer, [&](const Spot& spot) {
        spots.push_back(spot);
        return true;
      });
    }
    return spots;
  }

  // Only the nodes that go together with the cheapest gang, if not all do.
  void narrow(std::vector<Spot>& open, const GangRules& rules) {
    const auto is_of_first_model = [&](const Spot& spot) {
      return spot.offer->model == open.front().offer->model;
    };
    if (!rules.within && !rules.spread && std::ranges::all_of(open, is_of_first_model)) return;
    std::vector<std::pair<Harm, Spot>> options;
    for (const Spot& spot : open) {
      if (const std::optional<NodePlan> plan = plan_on(spot, rules.nodes))
        options.emplace_back(plan->harm, spot);
    }
    std::vector<Spot> gang = cheapest_gang(rules, std::move(options));
    if (gang.empty() || rules.spread || (rules.within && rules.segment < rules.nodes)) {
      std::ranges::sort(gang, {}, [](const Spot& spot) { return spot.node->number; });
      open = std::move(gang);
      return;
    }
    const Spot& one = gang.front();
    std::erase_if(open, [&](const Spot& spot) {
      return spot.offer->model != one.offer->model ||
             (rules.within && spot.node->place[*rules.within] != one.node->place[*rules.within]);
    });
  }

  // Those of `open` on which any of these run.
  static std::vector<std::size_t> touched_by(const std::vector<Target>& targets,
                                             const std::vector<Spot>& open) {
    std::vector<std::size_t> touched;
    for (const Target& target : targets) {
      for (const NodeSlot* node : target.job->nodes) {
        for (const Spot& seat : std::ranges::equal_range(open, node->number, {},
                                                         [](const Spot& spot) { return spot.node->number; }))
          touched.push_back(&seat - open.data());
      }
    }
    std::ranges::sort(touched);
    touched.erase(std::ranges::unique(touched).begin(), touched.end());
    return touched;
  }

  // Takes the cheapest node again and again. Each choice may make others cheaper, or dearer.
  bool place(int group) {
    int wanted = job_.shape->rules[group].nodes;
    std::vector<Spot> open = candidates(group);
    fetch_occupants(open);
    narrow(open, job_.shape->rules[group]);
    std::vector<bool> chosen(open.size());
    using Entry = std::pair<Harm, std::size_t>;
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> cheapest;
    const auto plan_at = [&](std::size_t at) {
      return chosen[at] ? std::nullopt : plan_on(open[at], wanted);
    };
    const auto assess = [&](std::size_t at) {
      if (const std::optional<NodePlan> plan = plan_at(at)) cheapest.emplace(plan->harm, at);
    };
    for (std::size_t at = 0; at < open.size(); ++at) assess(at);

    while (wanted > 0 && std::ssize(cheapest) >= wanted) {
      const auto [assessed, at] = cheapest.top();
      cheapest.pop();
      const std::optional<NodePlan> plan = plan_at(at);
      if (!plan) continue;
      if (plan->harm > assessed) {
        cheapest.emplace(plan->harm, at);
        continue;
      }
      chosen[at] = true;
      spots_.push_back(open[at]);
      for (const Target& target : plan->targets) trial_.take(target);
      for (const Occupant& occupant : open[at].node->occupants) {
        if (occupant.job->taken && occupant.job->spare_nodes > 0) ++given_up_[occupant.job];
      }
      if (--wanted > 0) std::ranges::for_each(touched_by(plan->targets, open), assess);
    }
    return wanted == 0;
  }

  // An elastic victim is taken whole, and then gets back the nodes that are left. But those may be too few.
  [[nodiscard]] Harm harm_to_the_shrunk(const Spot& spot) const {
    for (const Occupant& occupant : given_up_.empty() ? std::span<const Occupant>() : spot.node->occupants) {
      Running& job = *occupant.job;
      const auto lost = given_up_.find(&job);
      if (lost == given_up_.end() || lost->second != job.spare_nodes) continue;
      job.taken = false;
      const bool is_in_the_way = !has_room(spot);
      job.taken = true;
      if (is_in_the_way) return {.kills = true, .highest_priority = job.priority};
    }
    return {};
  }

  // Supposes all gone that may be evicted there, and searches for the most harm that can be spared.
  std::optional<NodePlan> plan_on(const Spot& spot, int nodes_wanted) {
    if (has_room(spot)) return NodePlan{.harm = harm_to_the_shrunk(spot)};
    search_ = {.spot = &spot, .targets = std::move(search_.targets)};
    std::vector<Target>& targets = search_.targets;
    targets.clear();
    for (const Occupant& occupant : spot.node->occupants) {
      const std::optional<Target> target = target_of(*occupant.job, nodes_wanted);
      if (!target) continue;
      targets.push_back(*target);
      occupant.job->taken = true;  // So that it is listed once, however many tasks it has here.
    }
    std::ranges::sort(targets, std::greater{}, [](const Target& target) {
      return std::pair(target.harm, -target.job->start.time_since_epoch());
    });
    if (has_room(spot)) spare_from(0, {});
    for (const Target& target : targets) target.job->taken = false;
    return std::move(search_.best);
  }

  void spare_from(std::size_t next, const Harm& harm) {
    if ((search_.best && harm >= search_.best->harm) ||
        ++search_.steps > kStepsOnANode + std::ssize(search_.targets))
      return;
    if (next == search_.targets.size()) {
      NodePlan plan{.harm = harm};
      std::ranges::copy_if(search_.targets, std::back_inserter(plan.targets),
                           [](const Target& target) { return target.job->taken; });
      if (may_take_all(plan.targets)) search_.best = std::move(plan);
      return;
    }
    const Target& target = search_.targets[next];
    target.job->taken = false;
    if (has_room(*search_.spot)) spare_from(next + 1, harm);
    target.job->taken = true;
    spare_from(next + 1, harm + target.harm);
  }

  // A queue must be above its due as each victim is taken, so the largest goes last.
  bool may_take_all(std::vector<Target>& targets) {
    const auto by_share = [&](const Target& target) { return target.job->leaf != &job_.path->leaf(); };
    if (std::ranges::count_if(targets, by_share) < 2) return true;
    std::ranges::sort(targets, {}, [](const Target& target) {
      return std::tuple(target.job->charge[Dimension::kGpus], target.job->charge[Dimension::kCpus],
                        target.job->id);
    });
    const std::size_t before = trial_.taken().size();
    const bool allowed = std::ranges::all_of(targets, [&](const Target& target) {
      if (!rights_.over(*target.job)) return false;
      trial_.take(target);
      return true;
    });
    trial_.keep_first(before);
    for (const Target& target : targets) target.job->taken = true;
    return allowed;
  }

  void spare_whom_we_can(const Charge& charge) {
    std::vector<Target> dearest_first = trial_.taken();
    std::ranges::sort(dearest_first, std::greater{},
                      [](const Target& target) { return std::pair(target.harm, target.job->id); });
    for (const Target& target : dearest_first) {
      trial_.put_back(*target.job);
      const auto crowds = [&](const Spot& spot) {
        return std::ranges::count(target.job->nodes, spot.node) > 0 && !has_room(spot);
      };
      if (std::ranges::any_of(spots_, crowds) || shortage_for(board_, charge, view_)) trial_.take(target);
    }
  }

  // The plan has counted on them too, for their room or their quota.
  void await_those_stopping(Promise& claim) const {
    for (const JobId id : board_.stopping | std::views::take(kVictimsSampled)) {
      const Running& job = board_.running.at(id);
      const bool shares_node =
          std::ranges::find_first_of(job.nodes, spots_, {}, {}, &Spot::node) != job.nodes.end();
      const bool shares_limit = std::ranges::any_of(job.path->all, [&](const Account* account) {
        return !account->limit.empty() && std::ranges::count(job_.path->all, account) > 0;
      });
      if (!shares_node && !shares_limit) continue;
      claim.victims.push_back(id);
      claim.start = std::max(claim.start, job.end);
    }
  }

  Board& board_;
  const Waiter& job_;
  const Offers& offers_;
  const Charge& likely_charge_;
  std::size_t sample_size_ =
      board_.running.size() <= kVictimsSampled
          ? kVictimsSampled
          : 24 + static_cast<std::size_t>(2 * likely_charge_[Dimension::kGpus] / Quantity::kOne);
  Rights rights_;
  Viewpoint view_;
  Trial trial_;
  std::vector<Running*> eligible_;
  std::vector<Spot> spots_;
  std::map<const Running*, int> given_up_;  // Nodes, by elastic victims.
  struct {
    const Spot* spot = nullptr;
    std::vector<Target> targets;
    std::optional<NodePlan> best;
    int steps = 0;
  } search_;
};

// Rights and limits may depend on the model of GPU, and a gang has only one. So each is planned for apart.
std::vector<Offers> alternatives(const Board& board, const Waiter& job) {
  const Offers& all = job.shape->offers;
  const bool model_matters = std::ranges::any_of(job.path->all, [](const Account* account) {
    const auto beyond_basic = [](const Charge::Item& item) { return item.dimension > Dimension::kJobs; };
    return std::ranges::any_of(account->guarantee, beyond_basic) ||
           std::ranges::any_of(account->limit, beyond_basic);
  });
  const auto is_of_another_model = [&](const Offer* offer) {
    return offer->model != all.front().front()->model;
  };
  if (all.size() > 1 || (!model_matters && std::ranges::none_of(all.front(), is_of_another_model)))
    return {all};
  std::map<std::string, Offers> by_model;
  for (const Offer* offer : all.front()) {
    by_model.try_emplace(board.nodes.stocks()[offer->kind].kind.gpu_type, 1)
        .first->second.front()
        .push_back(offer);
  }
  std::vector<Offers> each;
  each.reserve(by_model.size());
  for (auto& [model, offers] : by_model) each.push_back(std::move(offers));
  return each;
}

}  // namespace

std::optional<Eviction> plan_eviction(Board& board, const Waiter& job, const Movable& movable) {
  std::optional<Eviction> best;
  for (const Offers& offers : alternatives(board, job)) {
    const Charge charge = likely_charge(job, offers);
    std::optional<Eviction> plan = Planner(board, job, offers, charge, movable).plan();
    if (plan && (!best || plan->victims.size() < best->victims.size())) best = std::move(plan);
  }
  return best;
}

}  // namespace muster::sched
