#include "sched/placement.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>

#include "sched/domain_search.h"

namespace muster::sched {
namespace {

constexpr int kClassesScored = 512;  // Of each kind of node, the fullest first.
constexpr int kIdleNodesTried = 64;

// Lower is better.
struct Score {
  bool wastes_gpus = false;  // Work without GPUs, on a node with some.
  bool is_general = false;   // Not tainted, so any job could have used it.
  int islands = 0;
  std::int64_t loss = 0;
  GpuShare left_on_card;
  std::int64_t prospects_lost = 0;
  Vacancy left;

  friend auto operator<=>(const Score&, const Score&) = default;
};

struct Candidate {
  Score score;
  Spot spot;

  friend bool operator<(const Candidate& a, const Candidate& b) {
    return std::tie(a.score, a.spot.node->number) < std::tie(b.score, b.spot.node->number);
  }
};

// One try at what a group prefers.
struct Wish {
  const std::string* model = nullptr;
  const Labels* labels = nullptr;
  bool without_gpus = false;
};

std::vector<Wish> wishes_of(const GroupShape& group) {
  std::vector<Wish> wishes;
  const auto add = [&](Wish wish) {
    if (!group.placing.prefer.empty())
      wishes.push_back(
          {.model = wish.model, .labels = &group.placing.prefer, .without_gpus = wish.without_gpus});
    wishes.push_back(wish);
  };
  for (const std::string& model : group.placing.prefer_gpu_type) add({.model = &model});
  // A tighter domain is not worth the CPUs of a node with GPUs.
  if (group.nodes > 1 && !group.has_gpus() && group.placing.prefer.empty()) add({.without_gpus = true});
  add({});
  return wishes;
}

class GroupPlacer {
 public:
  GroupPlacer(Board& board, int group, const Viewpoint& view, const std::vector<Spot>& placed)
      : board_(board), group_(group), rules_(view.job.shape->rules[group]), view_(view) {
    for (const Spot& spot : placed) used_.insert(spot.node);
  }

  std::vector<Spot> place(const std::vector<const Offer*>& offers, const Wish& wish) {
    wish_ = wish;
    std::map<int, std::vector<Candidate>> by_model;
    for (const Offer* offer : offers) {
      const NodeKind& kind = board_.nodes.stocks()[offer->kind].kind;
      if ((wish.model == nullptr || kind.gpu_type == *wish.model) && !(wish.without_gpus && kind.has_gpus()))
        collect(*offer, by_model[offer->model]);
    }
    std::optional<Choice> best;
    for (auto& [model, candidates] : by_model) {
      std::optional<Choice> choice =
          goes_by_domain() ? tightest(std::move(candidates)) : fullest(std::move(candidates));
      if (choice && (!best || choice->is_better_than(*best))) best = std::move(choice);
    }
    if (!best) return {};
    std::vector<Spot> spots;
    spots.reserve(best->gang.size());
    for (const Candidate& candidate : best->gang) spots.push_back(candidate.spot);
    if (rules_.nodes == 1) spare_whole_domains(spots.front());
    return spots;
  }

 private:
  struct Choice {
    Arrangement arrangement;
    std::vector<Candidate> gang;

    [[nodiscard]] bool is_better_than(const Choice& other) const {
      if (arrangement.spanned != other.arrangement.spanned)
        return arrangement.is_tighter_than(other.arrangement);
      return *std::max_element(gang.begin(), gang.end()) <
             *std::max_element(other.gang.begin(), other.gang.end());
    }
  };

  [[nodiscard]] bool goes_by_domain() const {
    return rules_.nodes > 1 && !board_.nodes.topology().levels().empty();
  }
  [[nodiscard]] bool is_open(const NodeSlot& node) const {
    return !used_.contains(&node) && (wish_.labels == nullptr || node.has_labels(*wish_.labels));
  }

  [[nodiscard]] Score score_of(const Spot& spot) const {
    const NodeSlot& node = *spot.node;
    const NodeKind& kind = *node.traits;
    const Resources demand = spot.offer->demand.basic();
    const GroupShape& group = view_.job.shape->shape->groups[group_];
    Score score{.wastes_gpus = kind.has_gpus() && !group.has_gpus(),
                .is_general = kind.taints.empty(),
                .loss = board_.packing.loss(node, *spot.offer, spot.piece),
                .left = {.gpus = node.vacancy.gpus - spot.offer->gpus(),
                         .cpus = node.vacancy.cpus - demand.cpus,
                         .memory = node.vacancy.memory - demand.memory}};
    if (group.placing.exclusive) score.left = node.vacancy;  // The smallest node that will do.
    if (!kind.islands.empty() && demand.gpus > Gpus{1})
      score.islands = islands_under(kind, closest_cards(kind, node.room.blank(), demand.gpus)) - 1;
    if (spot.piece.empty()) return score;
    const Room::OpenCard load = node.room.load_of(spot.piece.card);
    score.left_on_card = load.left() - spot.piece.share;
    if (spot.piece.slices != 0) score.prospects_lost = -mig_prospects(load.slices() | spot.piece.slices);
    return score;
  }

  // On the best of its cards, if it takes a part of one.
  [[nodiscard]] std::optional<Candidate> rate(NodeSlot& node, const Offer& offer) const {
    std::optional<Candidate> best;
    each_piece(node, offer, [&](const Piece& piece) {
      const Spot spot{.node = &node, .group = group_, .offer = &offer, .piece = piece};
      if (window_at(spot, view_) < view_.job.length) return;
      const Candidate candidate{.score = score_of(spot), .spot = spot};
      if (!best || candidate < *best) best = candidate;
    });
    return best;
  }

  // Each class is scored once. Only where domains tell its nodes apart are more of them taken than are
  // needed.
  void collect(const Offer& offer, std::vector<Candidate>& candidates) {
    const bool takes_all = goes_by_domain();
    std::optional<Candidate> last;  // Of the nodes without holds.
    int alike = 0;
    int budget = kClassesScored + rules_.nodes;
    board_.nodes.each_with_room(offer, [&](NodeSlot& node) {
      if (!is_open(node)) return Next::kNode;
      if (last && node.holds.empty() && offer.pieces.empty() && node.vacancy == last->spot.node->vacancy) {
        candidates.push_back(*last);
        candidates.back().spot.node = &node;
        return ++alike < rules_.nodes || takes_all ? Next::kNode : Next::kClass;
      }
      const std::optional<Candidate> candidate = rate(node, offer);
      if (!candidate) return Next::kNode;
      candidates.push_back(*candidate);
      if (--budget == 0 && !takes_all) return Next::kStop;
      if (!node.holds.empty()) return Next::kNode;
      last = candidate;
      alike = 1;
      return rules_.nodes == 1 ? Next::kClass : Next::kNode;
    });
  }

  [[nodiscard]] std::optional<Choice> fullest(std::vector<Candidate> candidates) const {
    if (std::ssize(candidates) < rules_.nodes) return std::nullopt;
    std::nth_element(candidates.begin(), candidates.begin() + rules_.nodes - 1, candidates.end());
    candidates.resize(rules_.nodes);
    return Choice{.gang = std::move(candidates)};
  }

  static void keep_one_in_each(int level, std::vector<Candidate>& candidates) {
    boost::unordered_flat_map<int, std::size_t> kept;
    std::vector<Candidate> best;
    for (const Candidate& candidate : candidates) {
      const auto [entry, added] = kept.try_emplace(candidate.spot.node->place[level], best.size());
      if (added) best.push_back(candidate);
      best[entry->second] = std::min(best[entry->second], candidate);
    }
    candidates = std::move(best);
  }

  [[nodiscard]] std::optional<Choice> tightest(std::vector<Candidate> candidates) const {
    if (rules_.spread) keep_one_in_each(*rules_.spread, candidates);
    const auto domain_of = [](const Candidate& candidate) { return candidate.spot.node->place.back(); };
    boost::unordered_flat_map<int, int> counts;
    for (const Candidate& candidate : candidates) ++counts[domain_of(candidate)];
    std::vector<Portion> vacancies;
    vacancies.reserve(counts.size());
    for (const auto& [domain, nodes] : counts) vacancies.push_back({.domain = domain, .nodes = nodes});
    std::ranges::sort(vacancies, {}, &Portion::domain);

    std::optional<Segments> segments;
    if (rules_.within) segments = {.level = *rules_.within, .size = rules_.segment};
    std::optional<Arrangement> found =
        tightest_arrangement(board_.nodes.topology(), vacancies, rules_.nodes, segments);
    if (!found) return std::nullopt;

    counts.clear();
    for (const auto& [domain, nodes] : found->portions) counts[domain] = nodes;
    std::erase_if(candidates,
                  [&](const Candidate& candidate) { return !counts.contains(domain_of(candidate)); });
    std::sort(candidates.begin(), candidates.end());
    Choice choice{.arrangement = std::move(*found)};
    for (const Candidate& candidate : candidates) {
      if (counts[domain_of(candidate)]-- > 0) choice.gang.push_back(candidate);
    }
    return choice;
  }

  // Of the empty nodes of its kind, one in the domain that has the fewest.
  void spare_whole_domains(Spot& spot) const {
    if (!spot.node->occupants.empty() || board_.nodes.topology().levels().empty()) return;
    const Stock& stock = board_.nodes.stocks()[spot.node->kind];
    int tries = kIdleNodesTried;
    for (const auto& [count, domain] : stock.by_idle) {
      for (const int number : stock.idle_in.at(domain)) {
        NodeSlot& node = board_.nodes[number];
        if (&node == spot.node || --tries == 0) return;
        if (!node.holds.empty() || !node.suits(*spot.offer) || !is_open(node)) continue;
        spot.node = &node;
        return;
      }
    }
  }

  Board& board_;
  int group_;
  const GangRules& rules_;
  const Viewpoint& view_;
  boost::unordered_flat_set<const NodeSlot*> used_;
  Wish wish_;
};

// The same cards as the rank before, if they are as good: then the two are on the same rails.
GpuSet cards_for(const Spot& spot, GpuSet before) {
  const NodeKind& kind = *spot.node->traits;
  if (!spot.piece.empty()) return GpuSet::only(spot.piece.card);
  const Gpus count = spot.offer->demand.basic().gpus;
  GpuSet free = spot.node->room.blank() - cards_held_for_pieces(*spot.node);
  if (free.size() < count) free = spot.node->room.blank();
  const GpuSet own = closest_cards(kind, free, count);
  const bool lines_up = before.size() == count && before - free == GpuSet{} &&
                        islands_under(kind, before) <= islands_under(kind, own);
  return lines_up ? before : own;
}

std::vector<Extent> extent_of(const Topology& topology, const std::vector<Spot>& spots) {
  std::vector<Extent> extent;
  const auto tasks = static_cast<int>(spots.size());
  for (int level = 0; tasks > 1 && level < std::ssize(topology.levels()); ++level) {
    boost::unordered_flat_set<int> domains;
    for (const Spot& spot : spots) domains.insert(spot.node->place[level]);
    extent.push_back({.level = topology.levels()[level],
                      .domains = static_cast<int>(domains.size()),
                      .fewest = (tasks + topology.largest(level) - 1) / topology.largest(level)});
  }
  return extent;
}

}  // namespace

std::optional<std::vector<Spot>> best_room(Board& board, const Offers& offers, const Viewpoint& view) {
  std::vector<Spot> placed;
  for (const int group : view.job.shape->choosiest_first) {
    GroupPlacer placer(board, group, view, placed);
    std::vector<Spot> spots;
    for (const Wish& wish : wishes_of(view.job.shape->shape->groups[group])) {
      if (spots.empty()) spots = placer.place(offers[group], wish);
    }
    if (spots.empty()) return std::nullopt;
    placed.insert(placed.end(), spots.begin(), spots.end());
  }
  return placed;
}

void lay_out(const Topology& topology, std::vector<Spot> spots, Start& start) {
  std::ranges::sort(spots, [&](const Spot& a, const Spot& b) {
    if (a.group != b.group) return a.group < b.group;
    const auto [ours, theirs] = std::ranges::mismatch(a.node->place, b.node->place);
    if (ours == a.node->place.end()) return NameOrder{}(a.node->name, b.node->name);
    const std::string& name = topology[*ours].name;
    return name == topology[*theirs].name ? *ours < *theirs : NameOrder{}(name, topology[*theirs].name);
  });
  start.extent = extent_of(topology, spots);
  start.tasks.reserve(spots.size());
  for (GpuSet before; const Spot& spot : spots) {
    before = cards_for(spot, before);
    Task& task = start.tasks.emplace_back(spot.node->name, spot.group, before);
    task.cpus = spot.offer->demand.basic().cpus;
    task.memory = spot.offer->demand.basic().memory;
    if (!spot.piece.empty()) task.share = spot.piece.share;
    if (spot.piece.slices != 0) task.mig_start = std::countr_zero(spot.piece.slices);
  }
}

}  // namespace muster::sched
