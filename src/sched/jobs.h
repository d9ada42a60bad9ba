#pragma once

#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "model/job.h"
#include "sched/accounts.h"
#include "sched/shape.h"

// Jobs as the scheduler keeps them.
namespace muster::sched {

// One task's place.
struct Spot {
  NodeSlot* node = nullptr;
  int group = 0;
  const Offer* offer = nullptr;
  Piece piece;
  const Amounts* sum = nullptr;  // With the job's tasks that come before it on that node, if there are any.

  // What the node must have free.
  [[nodiscard]] const Amounts& need() const { return sum == nullptr ? offer->demand : *sum; }
  [[nodiscard]] Use use() const { return {.amounts = offer->demand, .piece = piece}; }
};

// What the scheduler keeps for a waiting job. While it has one, the job is out of the line.
struct Promise {
  enum class Kind : std::uint8_t {
    kClaim,  // It waits only for its victims to be gone.
    kNodes,  // A reservation.
    kQuota,  // A limit stops it, and it holds no nodes.
  };

  Kind kind = Kind::kNodes;
  int turn = 0;
  Instant start = kSomeDay;
  Instant from;  // When its holds begin: at `start` if that is known.
  std::vector<Spot> spots;
  Charge charge;
  const Account* only_in = nullptr;  // For kQuota, whose limit it is.
  std::vector<JobId> victims;
  std::vector<JobId> fills;  // A claim may be for room that is held for these.
};

// There may be a million.
struct Waiter {
  JobId id{};
  JobId submission{};
  std::shared_ptr<const JobSpec> spec;
  Uid uid{};
  int priority = 0;  // With what it has gained by waiting.
  const Path* path = nullptr;
  ShapeClass* shape = nullptr;
  std::int64_t place = 0;      // Among equals, before its id.
  Duration length = kForever;  // For which it may hold its room: its limit and its grace.
  double cost = 0;             // The seconds of the whole cluster that it is expected to need.
  Boxed<Instant> start_by;     // Or never.
  Boxed<JobId> displaced_by;

  std::uint64_t shut_pools = 0;
  int stands_for = 1;    // With the elements of its array that are behind it.
  bool is_last = false;  // It is served after all that are not, and evicts only what fills room held for it.

  Branch* in_line = nullptr;
  Boxed<Promise> promise;
  Boxed<std::vector<NodeSlot*>> reserved_before;
};

// Where the inputs of one job or array are, as far as it is concerned. Each looks at its sources anew.
struct Fetches {
  std::set<std::string> done;
  std::set<std::string> under_way;
  std::set<std::string> failed;
  std::vector<NodeSlot*> intended;  // Free room that it means to take. Only other jobs that fetch heed that.
};

// Room that is kept for a job that is being moved or resized, until it is in line again.
struct Landing {
  ShapeClass* shape = nullptr;
  std::vector<Spot> spots;
  std::vector<JobId> after;  // Those that are moved with it, and may have yet to leave.
  std::vector<JobId> fills;  // Those to whom it goes on yielding.
};

struct Running {
  // A claim reads these of all that run near its victims, so they lie together.
  JobId id{};
  const Path* path = nullptr;
  Account* leaf = nullptr;  // Of that path.
  int priority = 0;         // With what it had gained by waiting, or those whom it passed would evict it.
  bool is_preemptible = false;
  bool is_shielded = false;
  bool stopping = false;
  bool taken = false;            // By the plan that is in the making.
  std::vector<JobId> yields_to;  // Those whose room it fills, and the one for which it is being stopped.

  std::shared_ptr<const JobSpec> spec;
  User owner;
  Charge charge;
  Few<NodeSlot*, 2> nodes;  // One for each task that holds room.
  int spare_nodes = 0;      // That it can lose and go on.
  std::uint64_t bookings = 0;
  Instant start;
  Instant end;  // At the latest.
  std::optional<Instant> saved;
  Duration done_before{};
  Duration waited{};

  double cost = 0;  // As for a Waiter.
  Instant cost_good_until;
};

}  // namespace muster::sched
