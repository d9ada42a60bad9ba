#include "server/engine.h"

#include <algorithm>
#include <utility>

#include "model/pipeline.h"
#include "os/clock.h"
#include "os/log.h"
#include "protocol/audit_chain.h"
#include "server/stopwatch.h"

namespace muster::server {

struct Engine::Commit {
  store::Batch batch;
  std::vector<AuditRecord> to_chain;  // The committer does that, to spare the deciding thread.
  std::vector<control::Effect> effects;
  std::vector<Waiter> waiters;
  control::JobTable::Snapshot snapshot;
};

Engine::Engine(net::Loop& loop, store::Store store, Config config, SavedCluster saved, AuditHead audit_head,
               Hooks hooks)
    : loop_(loop),
      store_(std::move(store)),
      hooks_(std::move(hooks)),
      cluster_(std::move(config), std::move(saved), os::now()),
      durable_(cluster_.snapshot()),
      audit_head_(std::move(audit_head)),
      alarm_(loop),
      recovery_(loop),
      pruning_(loop),
      committer_(std::in_place, loop) {
  wake();
  pruning_.after(1s, [this] { prune(); });
}

Engine::~Engine() {
  committer_.reset();
  if (!failure_)
    std::ignore = store_.commit({.learned = cluster_.take_learned(/*at_once=*/true),
                                 .measured = std::move(batch_.measured),
                                 .charts = std::move(batch_.charts),
                                 .samples = std::move(batch_.samples)});
}

control::Cluster& Engine::change() {
  wake();
  return cluster_;
}

store::Batch& Engine::batch() {
  wake();
  return batch_;
}

void Engine::audit(AuditRecord record) {
  audit_records_.push_back(std::move(record));
  wake();
}

void Engine::when_durable(Waiter waiter) {
  if (failure_) {
    waiter(writable());
    return;
  }
  waiters_.push_back(std::move(waiter));
  wake();
}

Result<> Engine::writable() const {
  if (!failure_) return {};
  if (failure_->code == ErrorCode::kUnavailable)
    return fail(failure_->code, "this server has stood down: " + failure_->message);
  return fail(ErrorCode::kStorage, "the server accepts no changes, as it can't write to " + failure_->message,
              failure_->hint);
}

void Engine::stand_down(const Error& why) {
  if (failure_ && failure_->code == ErrorCode::kUnavailable) return;
  failure_ = Error{.code = ErrorCode::kUnavailable, .message = why.message};
  recovery_.cancel();
  for (Waiter& waiter : std::exchange(waiters_, {})) waiter(writable());
  hooks_.on_deposed(why);
}

void Engine::hurry() {
  constexpr std::size_t kWorthACommit = 24;
  if (!committing_ && waiters_.size() >= kWorthACommit) turn();
}

void Engine::wake() {
  if (!std::exchange(woken_, true)) loop_.post([this] { turn(); });
}

void Engine::turn() {
  constexpr int kWorkPerTurn = 512;  // Requests are served between turns.
  woken_ = false;
  if (failure_) return;
  const Instant now = os::now();
  const Stopwatch deciding;
  if (cluster_.decide(now, kWorkPerTurn)) wake();
  times_.turns.add(deciding.seconds());
  set_alarm(now);
  if (!committing_) begin_commit();
}

void Engine::set_alarm(Instant now) {
  const std::optional<Instant> due = cluster_.next_timer();
  if (!due || (alarm_at_ && *alarm_at_ <= *due)) return;
  // Timers count on a steady clock, so look up now and then in case the wall clock was set.
  alarm_at_ = std::min(*due, now + 10s);
  alarm_.after(*alarm_at_ - now, [this] {
    alarm_at_.reset();
    wake();
  });
}

void Engine::begin_commit() {
  control::Output output = cluster_.take_output();
  batch_.changes = std::move(output.changes);
  const bool writes = !batch_.empty() || !audit_records_.empty();
  if (!writes && output.effects.empty() && waiters_.empty()) return;

  auto commit =
      std::make_unique<Commit>(std::exchange(batch_, {}), std::exchange(audit_records_, {}),
                               std::move(output.effects), std::exchange(waiters_, {}), cluster_.snapshot());
  // Even an order that changes no record must come from the present leader, which a commit finds out.
  if (!writes && (commit->effects.empty() || !store_.is_shared())) {
    finish_commit(*commit);
    return;
  }
  committing_ = true;
  commit->batch.learned = cluster_.take_learned();
  commit->batch.spending = cluster_.take_spending();
  auto write = [this, &own = *commit, head = audit_head_]() mutable {
    for (AuditRecord& record : own.to_chain)
      own.batch.audit.push_back(protocol::chain(std::move(record), head));
    return store_.commit(own.batch);
  };
  committer_->run(std::move(write),
                  [this, commit = std::move(commit), writing = Stopwatch()](const Result<>& written) {
                    committing_ = false;
                    times_.commits.add(writing.seconds());
                    if (!written) ++times_.failed_commits;
                    written ? finish_commit(*commit) : abandon(*commit, written.error());
                    wake();
                  });
}

void Engine::finish_commit(Commit& commit) {
  const control::JobTable::Snapshot before = std::exchange(durable_, commit.snapshot);
  if (const std::vector<AuditLink>& links = commit.batch.audit; !links.empty())
    audit_head_ = {.number = links.back().number, .hash = links.back().hash};
  hooks_.on_durable(commit.batch.changes, commit.effects, before);
  for (const JobPtr& job : commit.batch.changes.jobs) {
    if (job->ended()) cluster_.retire(job->id);
  }
  for (const PipelinePtr& pipeline : commit.batch.changes.workflows.pipelines) {
    if (pipeline->end) cluster_.retire_pipeline(pipeline->id);
  }
  hurry();  // Answering takes a while. Waiters count on no order among themselves.
  for (Waiter& waiter : commit.waiters) waiter({});
}

void Engine::abandon(Commit& commit, const Error& error) {
  if (error.code == ErrorCode::kUnavailable || failure_) {
    stand_down(error);
    for (Waiter& waiter : commit.waiters) waiter(writable());
    return;
  }
  os::warn("refusing changes until a write succeeds: {why}", fmt::arg("why", to_text(error)));
  failure_ = error;
  for (Waiter& waiter : commit.waiters) waiter(writable());
  for (Waiter& waiter : std::exchange(waiters_, {})) waiter(writable());
  // Behind any pruning, so that the store is ours to read.
  committer_->run([] { return true; },
                  [this](bool) {
                    std::ignore = reload();
                    await_recovery();
                  });
}

// Requires: the committer has no work.
Result<> Engine::reload() {
  Result<SavedCluster> saved = store_.load();
  MUSTER_TRY(saved);
  cluster_ = control::Cluster(cluster_.config(), std::move(*saved), os::now());
  durable_ = cluster_.snapshot();
  batch_ = {};
  audit_records_.clear();
  hooks_.on_reloaded();
  return {};
}

void Engine::await_recovery() {
  recovery_.after(1s, [this] {
    committer_->run([this] { return store_.probe(); },
                    [this](const Result<>& probed) {
                      if (failure_->code == ErrorCode::kUnavailable) return;
                      if (!probed || !reload()) {
                        await_recovery();
                        return;
                      }
                      os::warn("the store can be written again");
                      failure_.reset();
                      wake();
                    });
  });
}

// In small steps, since commits queue behind each.
void Engine::prune() {
  constexpr std::int64_t kStep = 500;
  const Duration keep = cluster_.config().keep_ended;
  const auto again = [this, keep](std::int64_t pruned) {
    const Duration pause = pruned == kStep ? 10ms : std::min<Duration>(keep, 10s);
    pruning_.after(pause, [this] { prune(); });
  };
  if (failure_) {
    again(0);
  } else {
    committer_->run(
        [this, now = os::now(), keep, keep_audit = cluster_.config().security.keep_audit,
         keep_usage = cluster_.config().keep_usage] {
          std::ignore = store_.prune_workflows(now - keep, now);
          std::ignore = store_.prune_reach(now - keep, now - keep_usage);
          return std::max({store_.prune(now - keep, kStep).value_or(0),
                           store_.prune_audit(now - keep_audit, kStep).value_or(0),
                           store_.prune_usage(now - keep_usage, now - keep).value_or(false) ? kStep : 0});
        },
        again);
  }
}

}  // namespace muster::server
