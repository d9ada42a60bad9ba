#include "sched/scheduler.h"

#include <algorithm>
#include <bit>

#include "sched/admission.h"
#include "sched/affinity.h"
#include "sched/elastic.h"
#include "sched/explain.h"
#include "sched/fit.h"
#include "sched/inputs.h"
#include "sched/moving.h"
#include "sched/pass.h"
#include "sched/queue_report.h"
#include "sched/rehearsal.h"
#include "sched/rights.h"
#include "sched/running.h"
#include "sched/variant.h"

namespace muster::sched {
namespace {

constexpr Duration kSharesGoodFor = 1min;
// Planning afresh costs much the same at any size, while events multiply with it. So a cluster plans once for
// each so many of its nodes' worth of passes: up to this size, every time.
constexpr std::size_t kNodesForEachPass = 256;
constexpr Duration kLongestPlanForEach = 125ms;

}  // namespace

struct Scheduler::Parts {
  Parts(std::shared_ptr<const Policy> policy, std::vector<Booking> bookings, const Learned& learned,
        Instant now)
      : board(std::move(policy), std::move(bookings), learned, now) {
    for (std::size_t index = 0; index < board.bookings.size(); ++index) {
      for (const Booking::Part& part : board.bookings[index].parts)
        booked[part.node].emplace_back(index, part.gpus);
    }
  }

  // The board, with shares that are fit for use.
  Board& current() {
    if (capacity_changed || board.now >= shares_from + kSharesGoodFor) {
      board.accounts.refresh(board.nodes.capacity(), board.now);
      board.line.rerank_all();
      shares_from = board.now;
      capacity_changed = false;
    }
    return board;
  }

  // Room has come free or promises have gone, so what the pass in hand has passed over may fit after all.
  void start_over() {
    must_plan |= pass && pass->plans();
    pass.reset();
    stirred = true;
    reasons.clear();
  }

  void follow_inputs_of(JobId job) {
    start_over();
    must_plan = true;
    if (const auto waiter = board.waiting.find(job); waiter != board.waiting.end())
      follow_inputs(board, waiter->second);
  }

  // Before anything is decided or explained.
  void see_to_pods() {
    if (follow_pods(board)) start_over();
  }

  void begin_pass() {
    const auto passes_to_a_plan = static_cast<std::int64_t>(board.nodes.size() / kNodesForEachPass);
    const Instant plan_due = planned_at + (kLongestPlanForEach * passes_to_a_plan);
    const bool plans = must_plan || board.wake_at <= board.now || ++passes_since_plan >= passes_to_a_plan ||
                       board.now >= plan_due;
    pass.emplace(current(), plans);
    stirred = must_plan = false;
    if (plans) {
      planned_at = board.now;
      passes_since_plan = 0;
    } else {
      board.wake_by(plan_due);
    }
  }

  void add_booking_holds(NodeSlot& node) {
    std::erase_if(node.holds, [](const Hold& hold) { return hold.booking != 0; });
    const auto parts = booked.find(node.name);
    if (parts == booked.end()) return;
    for (const auto& [index, gpus] : parts->second) {
      Amounts amounts = node.traits->capacity;
      if (const Resources all = amounts.basic(); gpus && *gpus < all.gpus) {
        amounts = Amounts::from({.gpus = *gpus,
                                 .cpus = all.cpus * gpus->count / all.gpus.count,
                                 .memory = all.memory / all.gpus.count * gpus->count});
      }
      const Booking& booking = board.bookings[index];
      node.holds.push_back({.turn = Hold::kBookingsTurn,
                            .booking = std::uint64_t{1} << index,
                            .use = {.amounts = amounts},
                            .from = booking.start,
                            .until = booking.end});
    }
  }

  // From now on a shape includes its user.
  void note_private_node() {
    if (std::exchange(board.has_private_nodes, true)) return;
    for (auto& [id, job] : board.waiting) {
      Shape shape = *job.shape->shape;
      shape.user = job.uid;
      reshape(board, job, std::move(shape));
    }
  }

  Board board;
  std::map<std::string, std::vector<std::pair<std::size_t, std::optional<Gpus>>>> booked;
  std::optional<Pass> pass;
  bool stirred = false;
  bool must_plan = true;
  bool capacity_changed = true;
  Instant shares_from;
  Instant planned_at;
  std::int64_t passes_since_plan = 0;
  std::unordered_map<const Branch*, Reason> reasons;  // Of classes, until anything changes.
};

Scheduler::Scheduler(std::shared_ptr<const Policy> policy, std::vector<Booking> bookings,
                     const Learned& learned, Instant now)
    : parts_(std::make_unique<Parts>(std::move(policy), std::move(bookings), learned, now)) {}
Scheduler::Scheduler(Scheduler&&) noexcept = default;
Scheduler& Scheduler::operator=(Scheduler&&) noexcept = default;
Scheduler::~Scheduler() = default;

void Scheduler::set_time(Instant now) {
  if (std::exchange(parts_->board.now, now) != now && !parts_->reasons.empty()) parts_->reasons = {};
}

void Scheduler::set_node(const NodePtr& node, std::optional<Absence> absence) {
  Board& board = parts_->board;
  parts_->start_over();
  parts_->must_plan = parts_->capacity_changed = true;
  board.packing.note_new_capacity();
  if (node->report.only_user) parts_->note_private_node();

  const Hardware& hardware = node->hardware;
  const Amounts capacity = board.shapes.with_named(
      {.gpus = hardware.usable_gpus().size(), .cpus = hardware.cpus, .memory = hardware.memory},
      hardware.resources);
  const std::uint64_t sets = board.policy->sets_of(node->name);
  const Pool* pool = board.policy->pool_of(node->name);
  NodeKind sound = kind_of(*node, capacity, sets);
  sound.pool = pool == nullptr ? 0 : board.policy->bit_of(*pool);
  std::optional<NodeKind> ailing;
  if (node->ailing_gpus != GpuSet{}) ailing = kind_of(*node, capacity, sets, node->ailing_gpus);
  if (ailing) ailing->pool = sound.pool;
  const std::size_t kinds = board.nodes.stocks().size();
  const NodeSlot* before = board.nodes.find(node->name);
  const bool has_moved = before == nullptr || before->record->labels != node->labels;
  Amounts outside;
  for (const Outsider& pod : node->outsiders) outside += board.shapes.with_named(pod.basic, pod.resources);
  NodeSlot& slot = board.nodes.set(node, sound, ailing ? *ailing : sound, std::move(absence), outside);
  parts_->add_booking_holds(slot);
  note_endangered(board, slot);
  if (board.nodes.stocks().size() > kinds) board.shapes.update_offers();
  if (has_moved) note_new_domains(board);
}

void Scheduler::remove_node(const std::string& name) {
  parts_->start_over();
  parts_->must_plan = parts_->capacity_changed = true;
  parts_->board.nodes.remove(name);
}

Result<> Scheduler::admit(JobSpec& spec, const User& owner) const {
  return sched::admit(parts_->current(), spec, owner);
}

int Scheduler::fewest_nodes(const JobSpec& spec, const TaskGroup& group, const User& owner) const {
  return sched::fewest_nodes(parts_->board, spec, group, owner);
}

std::vector<std::string> Scheduler::surprises(const Job& job) const {
  return sched::surprises(parts_->board, *job.spec, job.owner);
}

void Scheduler::enqueue(const Job& job, std::int64_t stands_for, Terms terms) {
  Board& board = parts_->current();
  if (board.waiting.contains(job.id)) return;
  Waiter& waiter = board.waiting.emplace(job.id, make_waiter(board, job, terms.shut_pools)).first->second;
  waiter.stands_for = static_cast<int>(stands_for);
  waiter.is_last = terms.is_last;
  if (const auto before = board.inherited_reservations.extract(job.id)) {
    waiter.reserved_before.emplace();
    for (const std::string& name : before.mapped()) {
      if (NodeSlot* node = board.nodes.find(name)) waiter.reserved_before->push_back(node);
    }
  }
  board.line.add(waiter);
  follow(board, job.id, *job.spec);
  parts_->stirred = true;
  parts_->reasons.clear();
}

void Scheduler::withdraw(JobId job, bool for_a_moment) {
  Board& board = parts_->board;
  const auto waiter = board.waiting.find(job);
  if (waiter == board.waiting.end()) return;
  if (waiter->second.promise) parts_->start_over();
  if (board.first_in_line == job && !for_a_moment) board.first_in_line.reset();
  unfollow(board, job, *waiter->second.spec);
  retire(board, waiter->second);
  board.waiting.erase(waiter);
  parts_->reasons.clear();
}

std::optional<Duration> Scheduler::guess_for_line(const Job& job) const {
  const Board& board = parts_->board;
  if (job.expected_left || !queue_of(board, job).weighs_run_times()) return std::nullopt;
  return board.predictor.remaining(job.owner.name, *job.spec, job.work_kept());
}

std::optional<Instant> Scheduler::next_ageing(const Job& job) const {
  return sched::next_ageing(parts_->board, job);
}

void Scheduler::rerank(const Job& job) {
  Board& board = parts_->board;
  const auto waiter = board.waiting.find(job.id);
  if (waiter == board.waiting.end()) return;
  const bool in_line = waiter->second.in_line != nullptr;
  if (in_line) board.line.remove(waiter->second);
  waiter->second.priority = Probe(board, job)->priority;
  if (in_line) board.line.add(waiter->second);
  parts_->start_over();
}

void Scheduler::note_arrival(const Job& job) {
  parts_->board.packing.learn(*Probe(parts_->board, job)->shape);
}

void Scheduler::hold(const Job& job) {
  Board& board = parts_->current();
  add_running(board, job);
  unfollow(board, job.id, *job.spec);
  parts_->stirred |= board.growable.contains(job.id);
  if (tell_followers(board, job.id, *job.spec)) parts_->start_over();
}

void Scheduler::note_stop(const Job& job) {
  mark_stopping(parts_->board, job);
  parts_->stirred = true;
}

void Scheduler::note_save(const Job& job) {
  parts_->board.running.at(job.id).saved = job.attempts.back().saved;
}

void Scheduler::keep_what_is_left(JobId job) { sched::keep_what_is_left(parts_->board, job); }

void Scheduler::release(JobId job) {
  parts_->start_over();
  Board& board = parts_->current();
  const std::shared_ptr<const JobSpec> spec = board.running.at(job).spec;
  remove_running(board, job);
  tell_followers(board, job, *spec);
}

void Scheduler::learn_from(const Job& job) {
  const Attempt& last = job.attempts.back();
  parts_->board.predictor.learn(
      job.owner.name, *job.spec,
      job.spec->checkpoint ? job.time_run() : last.end.value_or(last.start) - last.start);
}

void Scheduler::ignore_inputs() { parts_->board.stages_inputs = false; }

void Scheduler::set_cached(const std::string& node, const std::vector<std::string>& keys) {
  parts_->board.cached.erase(node);
  if (!keys.empty()) parts_->board.cached[node].insert(keys.begin(), keys.end());
}

void Scheduler::end_fetch(JobId submission, const std::string& node, FetchResult result, JobId in_line) {
  sched::end_fetch(parts_->board, submission, node, result);
  parts_->follow_inputs_of(in_line);
}

void Scheduler::forget_fetches(JobId submission, JobId in_line) {
  sched::forget_fetches(parts_->board, submission);
  parts_->follow_inputs_of(in_line);
}

Whereabouts Scheduler::inputs_of(JobId submission) const {
  const auto found = parts_->board.fetches.find(submission);
  if (found == parts_->board.fetches.end()) return {};
  const Fetches& fetches = found->second;
  return {.done = {fetches.done.begin(), fetches.done.end()},
          .under_way = {fetches.under_way.begin(), fetches.under_way.end()}};
}

bool Scheduler::awake() const {
  return parts_->pass || parts_->stirred || parts_->board.wake_at <= parts_->board.now;
}

std::optional<Instant> Scheduler::next_wake() const {
  const Board& board = parts_->board;
  const bool has_work = !board.waiting.empty() || !board.endangered.empty() || !board.growable.empty();
  return board.wake_at == kSomeDay || !has_work ? std::nullopt : std::optional(board.wake_at);
}

Decision Scheduler::try_next() {
  parts_->see_to_pods();
  if (!parts_->pass) parts_->begin_pass();
  parts_->reasons.clear();
  std::optional<Decision> decision = parts_->pass->step();
  if (decision) return std::move(*decision);
  parts_->pass.reset();
  return {};
}

Reason Scheduler::explain(const Job& job) const {
  parts_->see_to_pods();
  Board& board = parts_->board;
  const auto waiter = board.waiting.find(job.id);
  if (waiter == board.waiting.end()) return sched::explain(board, *Probe(board, job));
  if (waiter->second.in_line == nullptr) return sched::explain(board, waiter->second);
  const auto [known, added] = parts_->reasons.try_emplace(waiter->second.in_line);
  if (added) known->second = sched::explain(board, waiter->second);
  return known->second;
}

bool Scheduler::would_start(const Job& changed) const {
  parts_->see_to_pods();
  Board& board = parts_->board;
  const auto waiter = board.waiting.find(changed.id);
  const bool has_turn = waiter != board.waiting.end() && waiter->second.promise;
  return could_start(board, *Probe(board, changed),
                     has_turn ? waiter->second.promise->turn : Hold::kLastTurn);
}

bool Scheduler::has_claim(JobId job) const {
  const auto waiter = parts_->board.waiting.find(job);
  return waiter != parts_->board.waiting.end() && waiter->second.promise &&
         waiter->second.promise->kind == Promise::Kind::kClaim;
}

std::optional<Terms> Scheduler::terms_of(JobId job) const {
  const auto waiter = parts_->board.waiting.find(job);
  if (waiter == parts_->board.waiting.end()) return std::nullopt;
  return Terms{.is_last = waiter->second.is_last, .shut_pools = waiter->second.shut_pools};
}

std::uint64_t Scheduler::pools_that_suit(const Job& job) const {
  Board& board = parts_->board;
  const Probe probe(board, job);
  const Variant anywhere(board, *probe, wherever_inputs_could_go(board, *probe));
  std::uint64_t pools = 0;
  for (const Offer& offer : (*anywhere).shape->storage) {
    const Stock& stock = board.nodes.stocks()[offer.kind];
    if (stock.total == 0 || (stock.kind.pool & ~pools) == 0) continue;
    const Pool& pool = board.policy->config().pools[std::countr_zero(stock.kind.pool)];
    if (std::ranges::any_of(board.policy->nodes_of(pool),
                            [&](const std::string& name) { return board.nodes.find(name)->suits(offer); }))
      pools |= stock.kind.pool;
  }
  return pools;
}

Board& Scheduler::board() { return parts_->current(); }

bool Scheduler::keep_nodes(JobId job, std::span<const std::string> nodes) {
  if (!sched::keep_nodes(parts_->board, job, nodes)) return false;
  parts_->start_over();
  parts_->must_plan = true;
  return true;
}

const Queue* Scheduler::lender_to(const Job& job) const {
  Board& board = parts_->board;
  const Probe probe(board, job);
  if (!enough_nodes(board.nodes, *probe->shape, probe->shape->offers, Counting::kAll)) return nullptr;
  return sched::lender_to(probe->path->leaf(), likely_charge(*probe, probe->shape->offers));
}

std::optional<Instant> Scheduler::reserved_start(JobId job) const {
  const auto waiter = parts_->board.waiting.find(job);
  if (waiter == parts_->board.waiting.end() || !waiter->second.promise) return std::nullopt;
  const Promise& promise = *waiter->second.promise;
  return promise.kind == Promise::Kind::kQuota || promise.start == kSomeDay ? std::nullopt
                                                                            : std::optional(promise.start);
}

std::vector<JobId> Scheduler::promised() const {
  std::vector<JobId> all;
  for (const Waiter* job : parts_->board.promised) all.push_back(job->id);
  return all;
}

std::optional<Duration> Scheduler::expected_time(const Job& job) const {
  const Board& board = parts_->board;
  if (!board.predictor.knows(job.owner.name)) return std::nullopt;
  const Attempt* live = job.live_attempt();
  const Duration ran = live == nullptr ? 0s : std::max<Duration>(board.now - live->start, 0s);
  const Duration left = board.predictor.remaining(job.owner.name, *job.spec, job.work_kept() + ran);
  return job.work_kept() + std::min(ran + left, job.spec->time.value_or(kForever));
}

NodeUse Scheduler::use_of(const std::string& name) const {
  const NodeSlot& node = *parts_->board.nodes.find(name);
  NodeUse use{.held = node.held, .stranded = parts_->board.packing.stranded_on(node)};
  GpuShare shares;
  for (const Occupant& occupant : node.occupants) shares = shares + occupant.use.piece.share;
  use.gpus = as_milli(node.held.gpus) + as_milli(shares);
  return use;
}

Stranded Scheduler::stranded() const {
  Stranded all;
  for (const NodeSlot& node : parts_->board.nodes.slots())
    all = all + parts_->board.packing.stranded_on(node);
  return all;
}

const std::vector<std::string>& Scheduler::levels() const { return parts_->board.nodes.topology().levels(); }

std::vector<QueueStatus> Scheduler::queues() const { return report_queues(parts_->board); }

Learned Scheduler::learned() const {
  const Board& board = parts_->board;
  Learned learned{.usage = board.accounts.past_usage(board.now),
                  .histories = board.predictor.histories(),
                  .mix = board.packing.mix(),
                  .first_in_line = board.first_in_line};
  for (const Waiter* job : board.promised) {
    for (const Spot& spot : job->promise->spots) learned.reserved[job->id].push_back(spot.node->name);
  }
  return learned;
}

Learned Scheduler::take_newly_learned() {
  Board& board = parts_->board;
  return {.usage = board.accounts.past_usage(board.now),
          .histories = board.predictor.take_changed(),
          .first_in_line = board.first_in_line};
}

}  // namespace muster::sched
