#pragma once

#include <absl/container/btree_map.h>

#include <array>
#include <bitset>
#include <functional>
#include <map>
#include <memory>
#include <tuple>

#include "sched/jobs.h"

namespace muster::sched {

// Sorts the branches beneath one parent. Nothing in it changes merely because time passes.
struct Rank {
  bool is_last = false;
  int tier = 0;  // For queues, how they stand to their guarantee; for users, priority.
  double share = 0;
  std::int64_t place = 0;
  JobId first{};
  std::int64_t gpus = 0;  // Of that job, as a Quantity.

  friend auto operator<=>(const Rank&, const Rank&) = default;
};

// A bit for each pair of a shape and a length. If there are too many, several share one, which costs only
// time.
using Marks = std::bitset<1024>;

// A node of the line's tree: a queue; beneath a leaf, a user at one priority; beneath that, a class of jobs
// that could stand in for each other.
struct Branch {
  using Key = std::tuple<const void*, std::int64_t, const void*, std::int64_t>;

  struct Child {
    Rank rank;
    Branch* branch = nullptr;
    const Account* queue = nullptr;  // If it is one, so that a search can fetch it ahead.
    int mark = -1;                   // Of a class, so that a search can skip it untouched.
  };

  Branch* parent = nullptr;
  Key key;
  const Account* account = nullptr;  // Whose share ranks it, if any.
  int priority = 0;
  int mark = -1;
  bool is_queue = false;
  std::uint64_t passed_in = 0;
  Rank rank;
  absl::btree_map<Key, std::unique_ptr<Branch>> owned;  // Never iterated in a way that decides anything.
  std::vector<Child> children;                          // By rank.
  absl::btree_map<std::pair<std::int64_t, JobId>, Waiter*> jobs;  // Of a class.
  std::int64_t stands_for = 0;                                    // The sum of theirs.
  Duration rest{};      // Of a class in a large cluster, after its last claim has failed,
  Instant rests_until;  // and when it may claim again.
  Marks marks;          // Of all beneath it, and perhaps of some that have left.
};

// The waiting jobs, in the order in which they are served. A change costs O(depth × log width), and
// shifts the siblings that it passes.
class Line {
 public:
  struct Filter {
    std::function<bool(const Account& queue)> enters;  // All, if not set.
    // If it gives marks for a queue's jobs up to a priority, what has none of those beneath it is skipped
    // unseen.
    std::function<const Marks*(const Account& queue, int priority)> wanted_in;
    std::function<bool(Waiter& first_of_class)> accepts;
  };

  void add(Waiter& job);
  void remove(Waiter& job);
  // After the shares of that path's accounts have changed, or of all.
  static void rerank(const Path& path);
  void rerank_all();

  // A walk offers each class until it is turned down or passed over, and then no more.
  void begin_walk() { ++walk_; }
  [[nodiscard]] Waiter* first(const Filter& filter) { return first_in(root_, filter, nullptr); }
  void pass_over(const Waiter& job) const { job.in_line->passed_in = walk_; }

  // The first job of each of the first classes in that path's leaf. It disturbs no walk.
  [[nodiscard]] static std::vector<const Waiter*> heads_in(const Path& path, std::size_t most);
  // With the first job of each, and the number that they all stand for.
  using OnClass = std::function<void(const Waiter& first, std::int64_t jobs)>;
  void for_each_class(const OnClass& on_class) const;
  [[nodiscard]] bool empty() const { return root_.children.empty(); }

 private:
  Branch& branch_of(const Account& queue);
  Waiter* first_in(Branch& branch, const Filter& filter, const Marks* wanted);

  Branch root_;
  std::uint64_t walk_ = 1;
  std::array<int, Marks().size()> sharers_{};  // Of each mark.
};

}  // namespace muster::sched
