#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/booking.h"
#include "model/learned.h"
#include "model/policy.h"
#include "model/queue_status.h"
#include "model/stranded.h"
#include "sched/decision.h"
#include "sched/node_index.h"

namespace muster::sched {

struct Board;

// On what terms a job stands in line.
struct Terms {
  bool is_last = false;
  std::uint64_t shut_pools = 0;

  friend bool operator==(const Terms&, const Terms&) = default;
};

// Decides which jobs start, where, and who makes room for them. It is told of every change, and of the time.
// Its policy and bookings are fixed: for others, make a new one from what this has learned.
class Scheduler {
 public:
  Scheduler(std::shared_ptr<const Policy> policy, std::vector<Booking> bookings, const Learned& learned,
            Instant now);
  Scheduler(Scheduler&&) noexcept;
  Scheduler& operator=(Scheduler&&) noexcept;
  ~Scheduler();

  void set_time(Instant now);
  void set_node(const NodePtr& node, std::optional<Absence> absence);
  void remove_node(const std::string& name);

  // Settles what the spec leaves open: its queue, time limit, grace and number of nodes. Refuses a job that
  // no set of the known nodes, up or down, or its limits could ever run, and says what the cluster has.
  [[nodiscard]] Result<> admit(JobSpec& spec, const User& owner) const;
  // The number of nodes that `admit` would choose for the group.
  [[nodiscard]] int fewest_nodes(const JobSpec& spec, const TaskGroup& group, const User& owner) const;
  // A warning for each group that is on more nodes than its GPUs would fill, or accepts a model that no node
  // has.
  [[nodiscard]] std::vector<std::string> surprises(const Job& job) const;

  // Once for each job that is accepted: packing learns from these.
  void note_arrival(const Job& job);
  // Both do nothing if it is already so. A job's place follows from its record, so a requeued job keeps it.
  void enqueue(const Job& job, std::int64_t stands_for, Terms terms);
  void withdraw(JobId job, bool for_a_moment = false);
  // What Job::expected_left should be, if its queue needs one and it has none.
  [[nodiscard]] std::optional<Duration> guess_for_line(const Job& job) const;
  // When its priority next grows. Call `rerank` then.
  [[nodiscard]] std::optional<Instant> next_ageing(const Job& job) const;
  void rerank(const Job& job);

  // These are about the job's live attempt.
  void hold(const Job& job);
  void note_stop(const Job& job);
  void note_save(const Job& job);
  // Before `release`, if it has lost a node and is to go on. An elastic job then keeps the others.
  void keep_what_is_left(JobId job);
  void release(JobId job);
  // Requires: it has ended, and has run.
  void learn_from(const Job& job);

  // From now on, inputs count as being on every node. Requires: no job is known yet.
  void ignore_inputs();
  // What that node's cache holds, as UID/KEY.
  void set_cached(const std::string& node, const std::vector<std::string>& keys);
  // `in_line` is the job that waits for that submission, if any does.
  void end_fetch(JobId submission, const std::string& node, FetchResult result, JobId in_line);
  void forget_fetches(JobId submission, JobId in_line);
  [[nodiscard]] Whereabouts inputs_of(JobId submission) const;

  // For a Rehearsal. Requires: it is not awake.
  [[nodiscard]] Board& board();
  // No other job is given these nodes, until the next call. Returns whether that is a change.
  bool keep_nodes(JobId job, std::span<const std::string> nodes);

  // Whether something has changed that `try_next` has yet to look at.
  [[nodiscard]] bool awake() const;
  [[nodiscard]] std::optional<Instant> next_wake() const;
  // One unit of work. Follow a Start with `hold`, and an Evict with `note_stop` for each victim.
  [[nodiscard]] Decision try_next();

  // Questions about a job that is in line, or as if it were.
  [[nodiscard]] Reason explain(const Job& job) const;
  // Whether `changed` could start at once in the place of the job with its id, evicting nobody.
  [[nodiscard]] bool would_start(const Job& changed) const;
  [[nodiscard]] bool has_claim(JobId job) const;
  // Nothing unless it waits here.
  [[nodiscard]] std::optional<Terms> terms_of(JobId job) const;
  // A bit for each that is open to it, and has nodes that would do for some task of it.
  [[nodiscard]] std::uint64_t pools_that_suit(const Job& job) const;
  // A queue that could reclaim its room, as things stand. Null if there is none.
  [[nodiscard]] const Queue* lender_to(const Job& job) const;
  // The start of its reservation, if it has one with a known time.
  [[nodiscard]] std::optional<Instant> reserved_start(JobId job) const;
  // Those for which room or quota is kept.
  [[nodiscard]] std::vector<JobId> promised() const;
  // The whole of its run time. Nothing until one of its owner's jobs has finished.
  [[nodiscard]] std::optional<Duration> expected_time(const Job& job) const;

  [[nodiscard]] NodeUse use_of(const std::string& name) const;
  // O(nodes).
  [[nodiscard]] Stranded stranded() const;
  // Of the topology, the widest first.
  [[nodiscard]] const std::vector<std::string>& levels() const;
  // O(queues and classes of waiting jobs).
  [[nodiscard]] std::vector<QueueStatus> queues() const;
  [[nodiscard]] Learned learned() const;
  // As `learned`, but of the histories only those that have changed since the last call.
  [[nodiscard]] Learned take_newly_learned();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace muster::sched
