#pragma once

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <string>
#include <vector>

#include "agent/folders.h"
#include "agent/gpu_ledger.h"
#include "agent/nvml.h"
#include "net/worker.h"
#include "protocol/messages.h"

namespace muster::agent {

// Looks at each card now and then, and keeps its ledger. Each has a thread of its own, so one that hangs its
// driver holds up neither the agent nor the others.
class GpuMonitor {
 public:
  struct Hooks {
    std::function<void()> on_change;  // Of what `add_to` gives.
    std::function<void(GpuSet idle)> on_round;
  };
  struct Kept {
    std::string boot_id;
    Duration interval = 5s;
    Instant cleared;
    std::map<std::string, GpuLedger> ledgers;  // By UUID, since cards can change places.
  };

  GpuMonitor(net::Loop& loop, const Folders& folders, Nvml nvml, const std::vector<GpuCard>& cards,
             Hooks hooks);

  void follow(const protocol::Care& care);
  // Calls back, from the loop, when it has looked at those cards afresh or has waited for two seconds.
  void look_at(GpuSet cards, net::Callback done);
  // Adds what has happened on the cards of a task that has failed, and blames the hardware if that was it.
  void explain(protocol::Ended& ended) const;

  void add_to(NodeHealth& health) const;
  [[nodiscard]] std::vector<GpuReading> readings() const;

 private:
  struct Card {
    Card(net::Loop& loop, int own_index, GpuLedger& own_ledger)
        : index(own_index), ledger(own_ledger), worker(loop, net::Worker::AtEnd::kAbandon) {}

    int index;
    GpuLedger& ledger;
    GpuReading reading;
    std::string nic;
    std::int64_t nic_sharers = 1;
    GpuSample before;  // For rates.
    Instant looked_at;
    GpuHealth told;
    Instant told_at;
    std::int64_t looks_begun = 0;
    std::optional<int> rounds_in_hand;  // For which the present look has lasted.
    net::Worker worker;
  };
  struct Waiter {
    explicit Waiter(net::Loop& loop) : patience(loop) {}

    std::map<int, std::int64_t> looks;  // By card, the one that it has yet to see ended.
    net::Callback done;
    net::Timer patience;
  };

  void find_missing(const std::vector<GpuCard>& cards);
  void go_round();
  void begin_look(Card& card);
  void end_look(Card& card, const GpuSample& sample);
  void tell_if_changed(Card& card, bool must_keep);
  void release(std::list<Waiter>::iterator waiter);

  net::Loop& loop_;
  std::string file_;
  Nvml nvml_;
  Hooks hooks_;
  Kept kept_;
  std::map<int, std::string> unopened_;  // With their faults.
  std::vector<std::string> missing_;
  std::deque<Card> cards_;
  std::list<Waiter> waiters_;
  net::Timer round_;
};

}  // namespace muster::agent
