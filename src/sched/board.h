#pragma once

#include <map>
#include <memory>
#include <set>
#include <unordered_map>
#include <vector>

#include "model/booking.h"
#include "sched/line.h"
#include "sched/packing.h"
#include "sched/predictor.h"

namespace muster::sched {

// The inside of Scheduler, shared by the files that each keep one part of its rules.
struct Board {
  Board(std::shared_ptr<const Policy> rules, std::vector<Booking> booked, const Learned& learned, Instant at)
      : now(at),
        policy(std::move(rules)),
        bookings(std::move(booked)),
        nodes(policy->config().topology),
        shapes(*policy, dimensions, nodes),
        accounts(*policy, dimensions, learned.usage, at),
        predictor(learned.histories),
        packing(nodes, learned.mix),
        first_in_line(learned.first_in_line),
        inherited_reservations(learned.reserved) {}

  Instant now;
  std::shared_ptr<const Policy> policy;
  std::vector<Booking> bookings;  // Each has the bit of its position.
  Dimensions dimensions;
  NodeIndex nodes;
  Shapes shapes;
  Accounts accounts;
  Predictor predictor;
  Packing packing;
  Line line;
  bool has_private_nodes = false;
  std::uint64_t passes = 0;

  // Neither is iterated in a way that decides anything.
  std::unordered_map<JobId, Waiter> waiting;
  std::unordered_map<JobId, Running> running;
  std::set<JobId> stopping;
  std::map<JobId, std::set<JobId>> yielding_to;  // The inverse of Running::yields_to.
  std::map<JobId, std::set<JobId>> followers;    // Waiting jobs that are to be near it, or apart from it.
  std::map<JobId, std::set<JobId>> shunned_by;   // Running jobs that are to be apart from it.
  std::map<JobId, Landing> landings;
  std::set<JobId> growable;  // Elastic jobs that run below their full size, and would lose nothing by a stop.
  std::map<std::pair<std::string, int>, std::set<JobId>> replicas;  // That run, by service and revision.

  bool stages_inputs = true;         // Not in a forecast, where they count as being everywhere.
  std::map<JobId, Fetches> fetches;  // By submission.
  std::map<std::string, std::set<std::string>> cached;  // By node: UID/KEY.

  std::set<JobId> endangered;  // Running jobs that have an ailing GPU, and could leave it.
  std::set<JobId> moving;      // Those that are stopping for that. After a restart they have no landings.

  JobId kept_for{};  // See keep_nodes.
  std::vector<NodeSlot*> kept_nodes;

  std::vector<Waiter*> promised;       // By turn.
  std::optional<JobId> first_in_line;  // Its reservation has kept room idle, so it stays first.
  std::map<JobId, std::vector<std::string>> inherited_reservations;  // Until those jobs are in line again.
  std::vector<NodeSlot*> freed;                                      // Since the last whole pass.
  std::vector<JobId> once_promised;                                  // Since the last whole plan.
  Instant wake_at = kSomeDay;  // When time alone may make something possible.

  void wake_by(Instant at) {
    if (at > now) wake_at = std::min(wake_at, at);
  }
};

// The job as it would stand in line. Its shape is held until `retire`.
[[nodiscard]] Waiter make_waiter(Board& board, const Job& job, std::uint64_t shut_pools = 0);
void retire(Board& board, Waiter& job);
// It loses its promise, and stands in line in the new shape.
void reshape(Board& board, Waiter& job, Shape shape);

// A Waiter for asking about a job, which need not be in line.
class Probe {
 public:
  Probe(Board& board, const Job& job) : board_(board), job_(make_waiter(board, job)) {}
  // As it would be if it were requeued.
  Probe(Board& board, const Running& job)
      : Probe(board, Job{.id = job.id, .spec = job.spec, .owner = job.owner, .submit = board.now}) {}
  Probe(const Probe&) = delete;
  Probe& operator=(const Probe&) = delete;
  ~Probe() { retire(board_, job_); }

  [[nodiscard]] const Waiter& operator*() const { return job_; }
  [[nodiscard]] const Waiter* operator->() const { return &job_; }

 private:
  Board& board_;
  Waiter job_;
};

[[nodiscard]] Shape shape_of(const Board& board, const JobSpec& spec, const User& owner, const Queue& queue);
[[nodiscard]] std::uint64_t bookings_open_to(const Board& board, const User& owner, const Queue& queue);
// The job's leaf. If a restart has taken that from the configuration, its owner's default.
[[nodiscard]] const Queue& queue_of(const Board& board, const Job& job);

// Takes the job out of the line, and keeps what is promised from others.
void give_promise(Board& board, Waiter& job, Promise promise);
// Leaves the job out of the line.
void take_back_promise(Board& board, Waiter& job);

// With `shortest`, each such time that a job has waited counts as halving its cost.
inline constexpr Duration kWaitThatHalvesCost = 6h;

// Of priority, by waiting until then.
[[nodiscard]] int points_gained(const Queue& queue, const Job& job, Instant now);
// When the job next gains a point of priority, if it will.
[[nodiscard]] std::optional<Instant> next_ageing(const Board& board, const Job& job);

}  // namespace muster::sched
