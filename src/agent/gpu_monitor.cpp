#include "agent/gpu_monitor.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "agent/kept.h"
#include "agent/network_cards.h"
#include "format/records.h"
#include "os/clock.h"

namespace muster::agent {

const format::Record& record_of(format::Tag<GpuMonitor::Kept>) {
  using format::field;
  using T = GpuMonitor::Kept;
  static const format::Record kRecord{"GpuLedgers",
                                      {field<&T::boot_id>("boot_id"), field<&T::interval>("interval"),
                                       field<&T::cleared>("cleared"), field<&T::ledgers>("ledgers")}};
  return kRecord;
}

namespace {

constexpr int kRoundsToAHang = 12;
constexpr int kIdlePercent = 2;

// Each report is stored, so a score that only drifts is not worth one at each look.
bool is_news(const GpuHealth& told, const GpuHealth& found, Duration since_told) {
  return told.grade != found.grade || std::abs(told.score - found.score) >= 5 ||
         told.evidence.size() != found.evidence.size() || (told != found && since_told >= 1min);
}

// In a second. Nothing across a reset of the counter.
std::optional<std::int64_t> rate_of(std::optional<std::int64_t> before, std::optional<std::int64_t> after,
                                    Duration passed) {
  if (!before || !after || *after < *before || passed <= 0s) return std::nullopt;
  return std::min((*after - *before) / passed.count(), INT64_MAX / 1000) * 1000;
}

// A collective may take that long to time out. What a task has outlived for longer did not end it.
constexpr Duration kLongestDeath = 30min;

bool has_its_own_cause(const TaskEnd& end) {
  return end.cause == Ending::kTimedOut || end.cause == Ending::kOutOfMemory ||
         end.cause == Ending::kOverGpuShare || (end.cause == Ending::kStopped && end.exit_code == 0);
}

}  // namespace

GpuMonitor::GpuMonitor(net::Loop& loop, const Folders& folders, Nvml nvml, const std::vector<GpuCard>& cards,
                       Hooks hooks)
    : loop_(loop),
      file_(folders.state + "/gpus.json"),
      nvml_(std::move(nvml)),
      hooks_(std::move(hooks)),
      kept_(load_kept<Kept>(file_)),
      round_(loop) {
  const Instant now = os::now();
  if (std::exchange(kept_.boot_id, folders.boot_id) != folders.boot_id) {
    for (auto& [uuid, ledger] : kept_.ledgers) ledger.note_reboot(now);
  }
  find_missing(cards);
  for (int index = 0; index < std::ssize(cards); ++index) {
    if (cards[index].uuid.empty()) {
      unopened_[index] = cards[index].fault;
    } else {
      Card& card = cards_.emplace_back(loop, index, kept_.ledgers[cards[index].uuid]);
      card.told = card.ledger.health(index, now);
      card.nic = cards[index].nic;
      card.nic_sharers = std::ranges::count(cards, card.nic, &GpuCard::nic);
    }
  }
  if (!cards_.empty()) round_.after(0s, [this] { go_round(); });
}

// With as many cards as ever, the others have been replaced. With none, the driver has not been asked.
void GpuMonitor::find_missing(const std::vector<GpuCard>& cards) {
  if (cards.empty()) return;
  const auto is_gone = [&](const auto& entry) {
    return std::ranges::count(cards, entry.first, &GpuCard::uuid) == 0;
  };
  if (cards.size() < kept_.ledgers.size()) {
    for (const auto& entry : kept_.ledgers) {
      if (is_gone(entry)) missing_.push_back(entry.first);
    }
  } else if (std::ranges::count(cards, "", &GpuCard::uuid) == 0) {
    std::erase_if(kept_.ledgers, is_gone);
  }
}

void GpuMonitor::follow(const protocol::Care& care) {
  const bool is_cleared = std::exchange(kept_.cleared, care.cleared) < care.cleared;
  const bool has_new_interval = std::exchange(kept_.interval, care.gpu_interval) != care.gpu_interval;
  if (is_cleared) {
    for (const std::string& uuid : std::exchange(missing_, {})) kept_.ledgers.erase(uuid);
    for (Card& card : cards_) {
      card.ledger.clear(os::now());
      card.told = card.ledger.health(card.index, os::now());
    }
    hooks_.on_change();
  }
  if (is_cleared || has_new_interval) keep(file_, kept_);
  if (has_new_interval && !cards_.empty()) go_round();
}

void GpuMonitor::go_round() {
  GpuSet idle;
  for (Card& card : cards_) {
    if (!card.rounds_in_hand) {
      if (card.reading.utilization.value_or(100) <= kIdlePercent) idle.insert(card.index);
      begin_look(card);
    } else if (++*card.rounds_in_hand >= kRoundsToAHang) {
      card.reading = {};
      card.ledger.note_hang(os::now());
      tell_if_changed(card, false);
    }
  }
  hooks_.on_round(idle);
  round_.after(kept_.interval, [this] { go_round(); });
}

void GpuMonitor::begin_look(Card& card) {
  card.rounds_in_hand = 0;
  ++card.looks_begun;
  card.worker.run(
      [nvml = nvml_, index = card.index, nic = card.nic] {
        GpuSample sample = nvml.look_at(index);
        sample.network_sent = bytes_sent_by(nic, "/sys");
        return sample;
      },
      [this, &card](const GpuSample& sample) { end_look(card, sample); });
}

void GpuMonitor::end_look(Card& card, const GpuSample& sample) {
  card.rounds_in_hand.reset();
  card.reading = sample.reading;
  const Duration passed = os::now() - std::exchange(card.looked_at, os::now());
  card.reading.nvlink_rate = rate_of(card.before.nvlink_sent, sample.nvlink_sent, passed);
  card.reading.network_rate =
      rate_of(card.before.network_sent, sample.network_sent, passed * card.nic_sharers);
  card.before = sample;
  card.ledger.observe(sample, os::now());
  tell_if_changed(card, card.looks_begun == 1 || !sample.xids.empty());

  bool is_wanted_again = false;
  for (auto waiter = waiters_.begin(); waiter != waiters_.end(); ++waiter) {
    const auto look = waiter->looks.find(card.index);
    if (look == waiter->looks.end()) continue;
    is_wanted_again |= look->second > card.looks_begun;
    if (look->second <= card.looks_begun) waiter->looks.erase(look);
    if (waiter->looks.empty()) waiter->patience.after(0s, [this, waiter] { release(waiter); });
  }
  if (is_wanted_again) begin_look(card);
}

void GpuMonitor::tell_if_changed(Card& card, bool must_keep) {
  const Instant now = os::now();
  GpuHealth found = card.ledger.health(card.index, now);
  const bool has_news = is_news(card.told, found, now - card.told_at);
  if (has_news || must_keep) keep(file_, kept_);
  if (!has_news) return;
  if (found.grade != card.told.grade) os::warn("{}", found.summary());
  card.told = std::move(found);
  card.told_at = now;
  hooks_.on_change();
}

void GpuMonitor::look_at(GpuSet cards, net::Callback done) {
  const auto waiter = waiters_.emplace(waiters_.end(), loop_);
  waiter->done = std::move(done);
  for (Card& card : cards_) {
    if (!cards.contains(card.index)) continue;
    waiter->looks[card.index] = card.looks_begun + 1;
    if (!card.rounds_in_hand) begin_look(card);
  }
  waiter->patience.after(waiter->looks.empty() ? 0s : 2s, [this, waiter] { release(waiter); });
}

void GpuMonitor::release(std::list<Waiter>::iterator waiter) {
  net::Callback done = std::move(waiter->done);
  waiters_.erase(waiter);
  done();
}

void GpuMonitor::explain(protocol::Ended& ended) const {
  if (has_its_own_cause(ended.end)) return;
  const Instant since = std::max(ended.started.value_or(Instant::max()), ended.end.at - kLongestDeath);
  std::optional<Incident> worst;
  const auto consider = [&](int index, const Incident& incident) {
    if (!ended.cards.contains(index) || (worst && (worst->is_hardware || !incident.is_hardware))) return;
    worst = incident;
    ended.end.gpu = index;
  };
  for (const Card& card : cards_) {
    if (const Incident* incident = card.ledger.incident_since(since)) consider(card.index, *incident);
  }
  for (const auto& [index, fault] : unopened_) consider(index, {.is_hardware = true, .text = fault});
  if (!worst) return;

  TaskEnd& end = ended.end;
  end.xid = worst->xid;
  end.message = fmt::format("on GPU {}: {}; the task {}", *end.gpu, worst->text, end.message);
  if (worst->is_hardware) end.cause = Ending::kGpuFault;
}

void GpuMonitor::add_to(NodeHealth& health) const {
  health.cleared = kept_.cleared;
  health.missing_gpus = missing_;
  for (const Card& card : cards_) {
    if (card.told.grade != GpuGrade::kHealthy || !card.told.evidence.empty())
      health.gpus.push_back(card.told);
  }
}

std::vector<GpuReading> GpuMonitor::readings() const {
  std::vector<GpuReading> all;
  for (const Card& card : cards_) {
    if (!card.reading.uuid.empty()) all.push_back(card.reading);
  }
  return all;
}

}  // namespace muster::agent
