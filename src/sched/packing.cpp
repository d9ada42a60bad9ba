#include "sched/packing.h"

#include <algorithm>
#include <cmath>

namespace muster::sched {
namespace {

using Mix = std::map<JobMix::Size, JobMix::Count>;

// Epochs double from the first to the longest. After each of those, the past counts for this much.
constexpr std::int64_t kFirstEpoch = 64;
constexpr std::int64_t kLongestEpoch = 1024;
constexpr double kFading = 0.8;
constexpr double kForgotten = 0.05;
constexpr std::size_t kMostSizes = 4096;

// A gap is given up on about as readily as a size that makes up this part of all shares arrives.
constexpr double kPatience = 0.02;
// What it is worth, beside a GPU that is stranded, to keep one in a block or of a scarce model.
constexpr double kBlockWorth = 0.1;
constexpr double kScarcityWorth = 0.4;

constexpr double kCard = kOneGpu.count;

double real(std::int64_t count) { return static_cast<double>(count); }
// Rounded down, as a card's room must be.
std::size_t thousandths(GpuShare share) {
  return static_cast<std::size_t>(
      std::clamp<std::int64_t>(share.count * kOneGpu.count / kWholeGpu.count, 0, kOneGpu.count));
}

// Each share that fits is as likely to come next as it is common, until none does or patience runs out.
std::vector<double> waste_by_room(const Mix& mix) {
  std::map<std::size_t, double> shares;
  double all = 0;
  for (const auto& [size, count] : mix) {
    if (size.gpus >= kOneGpu) continue;
    shares[size.gpus.count] += count.tasks;
    all += count.tasks;
  }
  std::vector<double> waste(kOneGpu.count + 1);
  for (std::size_t room = 0; room < waste.size(); ++room) {
    double weights = kPatience;
    double sum = kPatience * static_cast<double>(room);
    for (auto share = shares.begin(); share != shares.end() && share->first <= room; ++share) {
      weights += share->second / all;
      sum += share->second / all * waste[room - share->first];
    }
    waste[room] = sum / weights;
  }
  return waste;
}

// The demand that can go only to some models, for each GPU that there is of those. It is 1 for a model of
// which they will need all by the time that the cluster is full.
std::vector<double> scarcity_by_kind(const Mix& mix, double demand, const NodeIndex& nodes) {
  std::vector<double> scarcity(nodes.stocks().size());
  for (const auto& [size, count] : mix) {
    const auto suits = [&](const Stock& stock) {
      return std::ranges::binary_search(size.models, stock.kind.gpu_type);
    };
    double supply = 0;
    for (const Stock& stock : nodes.stocks())
      supply += suits(stock) ? real(stock.kind.working.size().count * stock.total) : 0;
    for (std::size_t kind = 0; kind < scarcity.size() && supply > 0; ++kind) {
      if (suits(nodes.stocks()[kind]))
        scarcity[kind] +=
            count.tasks * real(size.gpus.count) / demand * real(nodes.capacity().gpus.count) / supply;
    }
  }
  return scarcity;
}

void fade(Mix& mix) {
  for (auto& [size, count] : mix) {
    for (double* figure :
         {&count.tasks, &count.cpus.tasks, &count.cpus.sum, &count.memory.tasks, &count.memory.sum})
      *figure *= kFading;
  }
  std::erase_if(mix, [](const auto& entry) { return entry.second.tasks < kForgotten; });
}

}  // namespace

void Packing::learn(const ShapeClass& shape) {
  for (std::size_t at = 0; at < shape.offers.size(); ++at) {
    const GroupShape& group = shape.shape->groups[at];
    if (shape.offers[at].empty() || mix_.seen.size() >= kMostSizes) continue;
    JobMix::Size size{.gpus = as_milli(shape.offers[at].front()->gpus()), .models = group.gpu_type};
    if (size.gpus == MilliGpus{0}) continue;
    std::ranges::sort(size.models);
    JobMix::Count& count = mix_.seen[std::move(size)];
    const double tasks = group.nodes;
    const auto note = [&](JobMix::Need& need, std::int64_t amount) {
      need = {.tasks = need.tasks + tasks, .sum = need.sum + (tasks * real(amount))};
    };
    count.tasks += tasks;
    if (group.cpus) note(count.cpus, group.cpus->count);
    if (group.memory) note(count.memory, group.memory->count);
  }
  latest_.reset();
  const std::int64_t jobs = ++mix_.jobs;
  const bool is_long_epoch = jobs % kLongestEpoch == 0;
  if (!is_long_epoch && (jobs < kFirstEpoch || !std::has_single_bit(static_cast<std::uint64_t>(jobs))))
    return;
  mix_.frozen = mix_.seen;
  forecast_.reset();
  if (is_long_epoch) fade(mix_.seen);
}

Packing::Appetite Packing::appetite_of(const Mix& mix, std::optional<MilliGpus> only_size) {
  Appetite appetite{.cpus = {.by_default = 0}, .memory = {.by_default = 0}};
  for (const auto& [size, count] : mix) {
    if (size.gpus != only_size.value_or(size.gpus)) continue;
    appetite.demand += count.tasks * real(size.gpus.count);
    appetite.least_share = std::min(appetite.least_share, size.gpus);
    for (const auto& [ratio, need] :
         {std::pair(&appetite.cpus, count.cpus), {&appetite.memory, count.memory}}) {
      ratio->stated += need.sum;
      ratio->by_default += (count.tasks - need.tasks) * real(size.gpus.count);
    }
  }
  if (appetite.demand == 0) return {};
  for (Ratio* ratio : {&appetite.cpus, &appetite.memory})
    *ratio = {.stated = ratio->stated / appetite.demand, .by_default = ratio->by_default / appetite.demand};
  return appetite;
}

double Packing::served_by(double amount, const Ratio& ratio, std::int64_t capacity, const NodeKind& kind) {
  const double own = real(capacity) / (kCard * real(kind.working.size().count));
  return std::max(amount, 0.0) / std::max(ratio.stated + (ratio.by_default * own), 1e-9);
}

Packing::Forecast Packing::make_forecast() const {
  Forecast forecast{.appetite = appetite_of(mix_.frozen), .waste = waste_by_room(mix_.frozen)};
  forecast.scarcity = scarcity_by_kind(mix_.frozen, forecast.appetite.demand, nodes_);
  for (const auto& [size, count] : mix_.frozen) {
    const std::int64_t gpus = whole_gpus(size.gpus).count;
    if (gpus < 2 || (!forecast.blocks.empty() && forecast.blocks.back().gpus == gpus)) continue;
    const Appetite own = appetite_of(mix_.frozen, size.gpus);
    forecast.blocks.push_back(
        {.gpus = gpus, .weight = own.demand / forecast.appetite.demand, .appetite = own});
  }
  return forecast;
}

// The GPUs that will be short of CPUs or memory, less what it is worth that larger tasks would fit.
double Packing::cost_of(const State& state, const NodeKind& kind) const {
  const auto served = [&](const Appetite& appetite) {
    return std::min(served_by(state.cpus, appetite.cpus, kind.capacity.basic().cpus.count, kind),
                    served_by(state.memory, appetite.memory, kind.capacity.basic().memory.count, kind));
  };
  double cost = std::max((real(state.blank) * kCard) + state.leftovers - served(forecast_->appetite), 0.0);
  for (const Block& block : forecast_->blocks) {
    if (block.gpus > state.blank) break;
    // Smaller blocks come and go by themselves. Saving them scatters work over nodes that gangs need whole.
    if (block.gpus != kind.usable.size().count) continue;
    const double size = real(block.gpus) * kCard;
    const double fitting =
        std::min(real(state.blank / block.gpus), std::floor((served(block.appetite) / size) + 0.5));
    cost -= kBlockWorth * block.weight * fitting * size;
  }
  return cost;
}

std::int64_t Packing::loss(const NodeSlot& node, const Offer& offer, const Piece& piece) {
  const NodeKind& kind = *node.traits;
  const bool opens_a_card = !piece.empty() && node.room.blank().contains(piece.card);
  // A partitioned card is of no use to any other work, so it is filled first.
  if (piece.slices != 0) return opens_a_card ? kOneGpu.count : 0;
  if (mix_.frozen.empty() || !kind.has_gpus()) return 0;
  if (!forecast_) forecast_ = make_forecast();
  const std::vector<double>& waste = forecast_->waste;
  const auto useful = [&](std::size_t room) { return static_cast<double>(room) - waste[room]; };

  State before{.blank = node.room.blank().size().count,
               .cpus = real(node.vacancy.cpus.count),
               .memory = real(node.vacancy.memory.count)};
  for (const Room::OpenCard& card : node.room.open_cards())
    before.leftovers += useful(thousandths(card.left()));
  const Resources demand = offer.demand.basic();
  State after{.blank = before.blank - demand.gpus.count - (opens_a_card ? 1 : 0),
              .leftovers = before.leftovers,
              .cpus = before.cpus - real(demand.cpus.count),
              .memory = before.memory - real(demand.memory.count)};
  double loss = kScarcityWorth * forecast_->scarcity[node.kind] * real(as_milli(offer.gpus()).count);
  if (!piece.empty()) {
    const GpuShare left = node.room.load_of(piece.card).left();
    loss += waste[thousandths(left - piece.share)] - waste[thousandths(left)];
    after.leftovers +=
        useful(thousandths(left - piece.share)) - (opens_a_card ? 0 : useful(thousandths(left)));
  }
  return std::llround(loss + cost_of(after, kind) - cost_of(before, kind));
}

Stranded Packing::stranded_on(const NodeSlot& node) {
  const NodeKind& kind = *node.traits;
  if (node.absence || node.vacancy.gpus <= GpuShare{0}) return {};
  if (!latest_) latest_ = appetite_of(mix_.seen);
  Stranded stranded;
  MilliGpus free = as_milli(node.room.blank().size());
  for (const Room::OpenCard& card : node.room.open_cards()) {
    const MilliGpus left{static_cast<std::int64_t>(thousandths(card.left()))};
    const auto could_be_made = [&](const NodeKind::Instance& instance) {
      return instance.piece.card == card.card && (instance.piece.slices & card.slices()) == 0;
    };
    const bool is_of_use = card.slices() == 0 ? left >= latest_->least_share
                                              : std::ranges::any_of(kind.instances, could_be_made);
    (is_of_use ? free : stranded.leftovers).count += left.count;
  }
  const Resources all = kind.capacity.basic();
  const double by_cpus = served_by(real(node.vacancy.cpus.count), latest_->cpus, all.cpus.count, kind);
  const double by_memory =
      served_by(real(node.vacancy.memory.count), latest_->memory, all.memory.count, kind);
  (by_cpus <= by_memory ? stranded.cpus : stranded.memory).count =
      std::llround(std::max(real(free.count) - std::min(by_cpus, by_memory), 0.0));
  return stranded;
}

}  // namespace muster::sched
