#include "sched/placement.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <deque>

#include "sched/domain_search.h"
#include "sched/seating.h"

namespace muster::sched {
namespace {

// Of each kind of node, the fullest first; and of those, with the same GPUs free.
constexpr int kClassesScored = 64;
constexpr int kAlikeInGpus = 8;
constexpr int kIdleNodesTried = 64;
// With more nodes of a kind, a small gang tries only the few innermost domains that fit it most snugly.
constexpr int kNodesWorthASearch = 1024;
constexpr int kSnugDomainsTried = 8;

// Lower is better.
struct Score {
  double price = 0;          // So that rented nodes fall idle, the dearest first.
  bool wastes_gpus = false;  // Work without GPUs, on a node with some.
  bool is_general = false;   // Not tainted, so any job could have used it.
  int seats_short = 0;       // Of holding a whole group whose tasks stack.
  int islands = 0;
  std::int64_t loss = 0;
  GpuShare left_on_card;
  std::int64_t prospects_lost = 0;
  Vacancy left;

  friend auto operator<=>(const Score&, const Score&) = default;
};

struct Candidate {
  const Score* score = nullptr;  // Its class's.
  Spot spot;
  int domain = 0;  // The innermost.

  friend bool operator<(const Candidate& a, const Candidate& b) {
    return a.score == b.score
               ? a.spot.node->number < b.spot.node->number
               : std::tie(*a.score, a.spot.node->number) < std::tie(*b.score, b.spot.node->number);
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
  GroupPlacer(Board& board, int group, int domain, const Viewpoint& view, const std::vector<Spot>& placed)
      : board_(board),
        group_(group),
        domain_(domain),
        rules_(view.job.shape->rules[group]),
        view_(view),
        seating_(board.nodes, *view.job.shape, group, placed) {}

  std::vector<Spot> place(const std::vector<const Offer*>& offers, const Wish& wish) {
    wish_ = wish;
    std::map<int, std::vector<Candidate>> by_model;
    for (const Offer* offer : offers) {
      const NodeKind& kind = board_.nodes.stocks()[offer->kind].kind;
      if ((wish.model == nullptr || kind.gpu_type == *wish.model) && !(wish.without_gpus && kind.has_gpus()))
        view_.job.shape->doubles_up ? collect_seats(*offer, by_model[offer->model])
                                    : collect(*offer, by_model[offer->model]);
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
    if (rules_.nodes == 1 && domain_ == Topology::kRoot && !view_.job.shape->doubles_up)
      spare_whole_domains(spots.front());
    return spots;
  }

 private:
  struct Choice {
    Arrangement arrangement;
    std::vector<Candidate> gang;

    [[nodiscard]] bool is_better_than(const Choice& other) const {
      if (const double price = gang.front().score->price; price != other.gang.front().score->price)
        return price < other.gang.front().score->price;
      if (arrangement.spanned != other.arrangement.spanned)
        return arrangement.is_tighter_than(other.arrangement);
      return *std::ranges::max_element(gang, std::less{}) <
             *std::ranges::max_element(other.gang, std::less{});
    }
  };

  [[nodiscard]] bool goes_by_domain() const {
    return rules_.nodes > 1 && !board_.nodes.topology().levels().empty();
  }
  [[nodiscard]] bool is_open(const NodeSlot& node) const {
    return seating_.is_open(node) && (wish_.labels == nullptr || node.has_labels(*wish_.labels));
  }

  [[nodiscard]] Score score_of(const Spot& spot) const {
    const NodeSlot& node = *spot.node;
    const NodeKind& kind = *node.traits;
    const Resources demand = spot.offer->demand.basic();
    const GroupShape& group = view_.job.shape->shape->groups[group_];
    Score score{.price = spot.offer->price,
                .wastes_gpus = kind.has_gpus() && !group.has_gpus(),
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
  [[nodiscard]] std::optional<Candidate> rate(NodeSlot& node, const Offer& offer) {
    std::optional<Candidate> best;
    each_piece(node, offer, [&](const Piece& piece) {
      const Spot spot{.node = &node, .group = group_, .offer = &offer, .piece = piece};
      if (window_at(spot, view_) < view_.job.length) return;
      const Candidate candidate{
          .score = &scores_.emplace_back(score_of(spot)), .spot = spot, .domain = node.place.back()};
      if (!best || candidate < *best) best = candidate;
    });
    return best;
  }

  template <class Visit>
  void each_in_domain(const Offer& offer, Visit visit) {
    if (domain_ == Topology::kRoot) return board_.nodes.each_with_room(offer, visit);
    for (const int number : board_.nodes.topology()[domain_].nodes) {
      if (NodeSlot& node = board_.nodes[number];
          !node.absence && node.suits(offer) && has_place_for(node.room, offer))
        visit(node);
    }
  }

  // For a gang of whole nodes. Returns whether one innermost domain has enough that are empty.
  bool collect_in_a_snug_domain(const Offer& offer, std::vector<Candidate>& candidates) {
    const Stock& stock = board_.nodes.stocks()[offer.kind];
    if (stock.available <= kNodesWorthASearch || domain_ != Topology::kRoot || rules_.spread ||
        !stock.kind.has_gpus() || offer.demand.basic().gpus != stock.kind.usable.size())
      return false;
    const std::size_t before = candidates.size();
    auto domain = stock.by_idle.lower_bound({rules_.nodes, 0});
    for (int tries = kSnugDomainsTried; tries > 0 && domain != stock.by_idle.end(); --tries, ++domain) {
      for (const int number : stock.idle_in.at(domain->second)) {
        NodeSlot& node = board_.nodes[number];
        if (!node.suits(offer) || !is_open(node) || !has_place_for(node.room, offer)) continue;
        if (const std::optional<Candidate> candidate = rate(node, offer)) candidates.push_back(*candidate);
      }
      if (std::cmp_greater_equal(candidates.size() - before, rules_.nodes)) return true;
      candidates.resize(before);
    }
    return false;
  }

  // Each class is scored once. Only where domains tell its nodes apart are more of them taken than are
  // needed.
  void collect(const Offer& offer, std::vector<Candidate>& candidates) {
    const bool takes_all = goes_by_domain();
    if (takes_all && collect_in_a_snug_domain(offer, candidates)) return;
    std::optional<Candidate> last;  // Of the nodes without holds.
    int alike = 0;
    std::pair<GpuShare, int> with_these_gpus;
    int budget = kClassesScored + rules_.nodes;
    each_in_domain(offer, [&](NodeSlot& node) {
      if (!is_open(node)) return Next::kNode;
      if (last && node.holds.empty() && offer.pieces.empty() && node.vacancy == last->spot.node->vacancy) {
        candidates.push_back(*last);
        candidates.back().spot.node = &node;
        candidates.back().domain = node.place.back();
        return ++alike < rules_.nodes || takes_all ? Next::kNode : Next::kClass;
      }
      const std::optional<Candidate> candidate = rate(node, offer);
      if (!candidate) return Next::kNode;
      candidates.push_back(*candidate);
      if (--budget == 0 && !takes_all) return Next::kStop;
      if (with_these_gpus.first != node.vacancy.gpus) with_these_gpus = {node.vacancy.gpus, 0};
      if (rules_.nodes == 1 && ++with_these_gpus.second == kAlikeInGpus) return Next::kMoreGpus;
      if (!node.holds.empty()) return Next::kNode;
      last = candidate;
      alike = 1;
      return rules_.nodes == 1 ? Next::kClass : Next::kNode;
    });
  }

  // The seats of a node have one score, by which the group takes as few nodes as it can.
  void collect_seats(const Offer& offer, std::vector<Candidate>& candidates) {
    std::pair<Vacancy, int> alike;  // How many seats the class in hand has given.
    each_in_domain(offer, [&](NodeSlot& node) {
      if (!is_open(node)) return Next::kNode;
      const std::size_t first = candidates.size();
      seating_.each_seat(node, offer, [&](const Spot& spot) {
        if (window_at(spot, view_) < view_.job.length) return false;
        candidates.push_back({.spot = spot, .domain = node.place.back()});
        return true;
      });
      const std::span<Candidate> seats = std::span(candidates).subspan(first);
      if (seats.empty()) return Next::kNode;
      Score& score = scores_.emplace_back(score_of(seats.front().spot));
      score.seats_short = rules_.nodes - static_cast<int>(seats.size());
      for (Candidate& seat : seats) seat.score = &score;
      if (alike.first != node.vacancy) alike = {node.vacancy, 0};
      alike.second += static_cast<int>(seats.size());
      return alike.second < rules_.nodes || goes_by_domain() ? Next::kNode : Next::kClass;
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
    boost::unordered_flat_map<int, int> counts;
    for (const Candidate& candidate : candidates) ++counts[candidate.domain];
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
    std::erase_if(candidates, [&](const Candidate& candidate) { return !counts.contains(candidate.domain); });
    std::ranges::sort(candidates, std::less{});
    Choice choice{.arrangement = std::move(*found)};
    for (const Candidate& candidate : candidates) {
      if (counts[candidate.domain]-- > 0) choice.gang.push_back(candidate);
    }
    return choice;
  }

  // Of the empty nodes of its kind, one in the domain that has the fewest.
  void spare_whole_domains(Spot& spot) const {
    if (!spot.node->occupants.empty() || spot.node->held.gpus > Gpus{0} ||
        board_.nodes.topology().levels().empty())
      return;
    const Stock& stock = board_.nodes.stocks()[spot.node->kind];
    int tries = kIdleNodesTried;
    for (const auto& [count, domain] : stock.by_idle) {
      for (const int number : stock.idle_in.at(domain)) {
        NodeSlot& node = board_.nodes[number];
        if (&node == spot.node || --tries == 0) return;
        if (!node.holds.empty() || !node.suits(*spot.offer) || !is_open(node) ||
            !has_place_for(node.room, *spot.offer))
          continue;
        spot.node = &node;
        return;
      }
    }
  }

  Board& board_;
  int group_;
  int domain_;  // To which it keeps.
  const GangRules& rules_;
  const Viewpoint& view_;
  Seating seating_;
  Wish wish_;
  std::deque<Score> scores_;
};

bool keeps_with_the_others(const GroupShape& group) {
  return group.has_gpus() && group.placing.prefer.empty() && group.placing.prefer_gpu_type.empty();
}

std::optional<std::vector<Spot>> best_room_in(Board& board, int domain, const Offers& offers,
                                              const Viewpoint& view) {
  std::vector<Spot> placed;
  for (const int index : view.job.shape->choosiest_first) {
    const GroupShape& group = view.job.shape->shape->groups[index];
    GroupPlacer placer(board, index, keeps_with_the_others(group) ? domain : Topology::kRoot, view, placed);
    std::vector<Spot> spots;
    for (const Wish& wish : wishes_of(group)) {
      if (spots.empty()) spots = placer.place(offers[index], wish);
    }
    if (spots.empty()) return std::nullopt;
    placed.insert(placed.end(), spots.begin(), spots.end());
  }
  return placed;
}

// Those that might hold several groups together: the innermost and then the fullest first.
std::vector<int> domains_to_share(Board& board, const Shape& shape) {
  const Topology& topology = board.nodes.topology();
  if (topology.levels().empty() || std::ranges::count_if(shape.groups, keeps_with_the_others) < 2) return {};
  std::int64_t tasks = 0;
  for (const GroupShape& group : shape.groups) {
    if (keeps_with_the_others(group)) tasks += group.stacks ? 1 : group.nodes;
  }
  std::vector<std::tuple<int, std::int64_t, int>> ranked;
  for (int domain = Topology::kRoot + 1; domain < std::ssize(topology); ++domain) {
    const std::int64_t open = std::ranges::count_if(
        topology[domain].nodes, [&](int node) { return board.nodes[node].vacancy.gpus > GpuShare{0}; });
    if (open >= tasks) ranked.emplace_back(-topology[domain].level, open, domain);
  }
  std::ranges::sort(ranked);
  std::vector<int> domains(ranked.size());
  std::ranges::transform(ranked, domains.begin(), [](const auto& entry) { return std::get<2>(entry); });
  return domains;
}

}  // namespace

std::optional<std::vector<Spot>> best_room(Board& board, const Offers& offers, const Viewpoint& view) {
  for (const int domain : domains_to_share(board, *view.job.shape->shape)) {
    if (std::optional<std::vector<Spot>> spots = best_room_in(board, domain, offers, view)) return spots;
  }
  return best_room_in(board, Topology::kRoot, offers, view);
}

}  // namespace muster::sched
