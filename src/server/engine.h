#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "control/cluster.h"
#include "net/loop.h"
#include "net/worker.h"
#include "server/histogram.h"
#include "store/store.h"

namespace muster::server {

// Runs the cluster's state machine against the store, and keeps the first promise: nothing leaves the
// server before the change behind it is durable.
//
// One commit is under way at a time, on a thread of its own. Whatever happens meanwhile forms the next,
// so an idle server answers after one sync, and a busy one shares each sync among many changes.
class Engine {
 public:
  using Waiter = std::move_only_function<void(const Result<>&)>;

  struct Hooks {
    // `before` has the jobs as they were at the commit before.
    std::function<void(const Changes&, const std::vector<control::Effect>&,
                       const control::JobTable::Snapshot& before)>
        on_durable;
    // The cluster was rebuilt from the store, and knows of no connected agent.
    std::function<void()> on_reloaded;
    // Another server may lead by now, and the last commit may or may not have happened. Nothing more is
    // written.
    std::function<void(const Error&)> on_deposed;
  };

  Engine(net::Loop& loop, store::Store store, Config config, SavedCluster saved, AuditHead audit_head,
         Hooks hooks);

  // Stores what has been learned and measured since it last was.
  ~Engine();

  // For giving commands. Deciding and committing follow by themselves.
  [[nodiscard]] control::Cluster& change();
  // For what is stored with the cluster's changes without being one of them.
  [[nodiscard]] store::Batch& batch();
  // It is numbered and chained as it is committed.
  void audit(AuditRecord record);
  // Calls back when all that has been changed so far is durable, or has been undone.
  void when_durable(Waiter waiter);
  // Begins a commit now if many wait for one, so that the disk works while the requests behind them are read.
  // Requires: no change is half made.
  void hurry();
  // Fails from a failed commit until the store works again. Changes made meanwhile are dropped.
  [[nodiscard]] Result<> writable() const;

  // As after `on_deposed`.
  void stand_down(const Error& why);

  // May be ahead of the store.
  [[nodiscard]] const control::Cluster& cluster() const { return cluster_; }
  // The jobs as of the last commit: what may be shown to anyone.
  [[nodiscard]] const control::JobTable::Snapshot& durable() const { return durable_; }
  [[nodiscard]] const AuditHead& audit_head() const { return audit_head_; }
  [[nodiscard]] const EngineTimes& times() const { return times_; }

 private:
  struct Commit;

  void wake();
  void turn();
  void set_alarm(Instant now);
  void begin_commit();
  void finish_commit(Commit& commit);
  void abandon(Commit& commit, const Error& error);
  Result<> reload();
  void await_recovery();
  void prune();

  net::Loop& loop_;
  store::Store store_;  // The committer's, while that has work.
  Hooks hooks_;
  control::Cluster cluster_;
  control::JobTable::Snapshot durable_;
  store::Batch batch_;
  std::vector<AuditRecord> audit_records_;
  AuditHead audit_head_;  // As of the last commit.
  std::vector<Waiter> waiters_;
  std::optional<Error> failure_;
  EngineTimes times_;
  bool woken_ = false;
  bool committing_ = false;
  std::optional<Instant> alarm_at_;
  net::Timer alarm_;
  net::Timer recovery_;
  net::Timer pruning_;
  std::optional<net::Worker> committer_;
};

}  // namespace muster::server
