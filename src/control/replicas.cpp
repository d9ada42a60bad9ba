#include "control/replicas.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "control/attempts.h"
#include "control/job_commands.h"
#include "control/submission.h"
#include "model/text.h"

namespace muster::control {
namespace {

constexpr Duration kLongEnoughToForget =
    10min;  // A replica that has run for so long wipes out earlier failures.
constexpr Duration kBriefAbsence = 10s;

// One look at one service.
class Tender {
 public:
  Tender(State& state, Service& service) : state_(state), service_(service) {}

  void tend() {
    std::erase_if(service_.replicas, [this](Replica& replica) { return !follow(replica); });
    for (Replica& replica : service_.replicas) {
      if (!replica.retire_at) check_deadline(replica);
    }
    sort_replicas();
    retire_the_outdated();
    retire_the_surplus();
    add_the_missing();
    for (const Replica& replica : service_.replicas) {
      if (replica.retire_at && is_due(*replica.retire_at)) cancel(replica, "its service no longer needed it");
    }
  }

 private:
  void note_change() { state_.workflows.changed_services.insert(service_.name); }

  // If it is not, the service is looked at again then.
  bool is_due(Instant at) {
    if (at > state_.now)
      state_.timers.insert({.at = at, .kind = Timer::Kind::kService, .name = service_.name});
    return at <= state_.now;
  }

  void cancel(const Replica& replica, const std::string& why) {
    if (const Job& job = state_.job(replica.job); !job.ended() && !job.cancelling)
      cancel_job(state_, job.id, why, {});
  }

  // Brings the record into line with its job. Returns whether that lives.
  bool follow(Replica& replica) {
    const Job& job = state_.job(replica.job);
    if (job.ended()) {
      note_change();
      const bool has_served_its_time = job.state == JobState::kTimeout && service_.latest.is_proven;
      if (!replica.retire_at && !job.cancelled_by && !has_served_its_time)
        note_failure(replica, job.why_ended().empty() ? "exited with code 0" : job.why_ended());
      return false;
    }
    const Attempt* live = job.live_attempt();
    const int attempt = live == nullptr || live->stop ? 0 : static_cast<int>(job.attempts.size());
    if (replica.attempt == attempt) return true;
    replica = {.job = job.id,
               .revision = replica.revision,
               .attempt = attempt,
               .since = state_.now,
               .retire_at = replica.retire_at};
    note_change();
    return true;
  }

  void note_failure(const Replica& replica, const std::string& why) {
    if (state_.job(replica.job).time_run() >= kLongEnoughToForget) service_.failures = 0;
    back_off(fmt::format("job {}: {}", to_text(replica.job), why));
    if (replica.revision == service_.latest.number) halt();
  }

  void back_off(std::string why) {
    service_.last_failure = std::move(why);
    service_.retry_at =
        state_.now +
        backoff(std::max<Duration>(service_.active().spec.replica.retry_delay, 100ms), ++service_.failures);
    note_change();
  }

  // Only if there is a revision to fall back on.
  void halt() {
    if (!service_.latest.is_proven && service_.previous && service_.halted.empty())
      service_.halted = service_.last_failure;
  }

  [[nodiscard]] const Node& node_of(const Replica& replica) const {
    return *state_.nodes.at(state_.job(replica.job).attempts.back().tasks.front().node).node;
  }

  // Nobody can tell whether it lives. It is made up for, but left alone: the server may be the one that is
  // cut off.
  bool is_away(const Replica& replica) {
    if (replica.attempt == 0 || replica.is_ready) return false;
    const Node& node = node_of(replica);
    return node.presence == Presence::kDown && is_due(node.since + kBriefAbsence);
  }

  void check_deadline(Replica& replica) {
    if (replica.attempt == 0 || replica.is_ready) return;
    const ReadinessCheck& ready = service_.spec_of(replica).ready;
    const Duration patience = replica.was_ready ? ready.lost_after : ready.within;
    const Node& node = node_of(replica);
    if (node.presence == Presence::kDown) {
      is_due(state_.now + kBriefAbsence);
    } else if (is_due(std::max(replica.since, node.since) + patience)) {
      const std::string why = fmt::format("was not ready for {}: {}", to_text(patience), replica.trouble);
      note_failure(replica, why);
      replica.retire_at = state_.now;
      cancel(replica, "it " + why);
    }
  }

  // Its time limit is so near that all replicas could just be replaced by then, one after another.
  bool is_worn(const Replica& replica) {
    const Job& job = state_.job(replica.job);
    const std::optional<Instant> limit = replica.is_ready ? job.limit_at() : std::nullopt;
    if (!limit) return false;
    const ServiceSpec& spec = service_.spec_of(replica);
    return is_due(*limit - std::min(*job.spec->time / 2, (spec.ready.within * service_.wanted) + spec.drain));
  }

  // Each list has those first that would be missed least.
  void sort_replicas() {
    for (Replica& replica : service_.replicas) {
      if (replica.retire_at) continue;
      const bool is_of_the_latest = replica.revision == service_.latest.number;
      const bool is_halted = !service_.halted.empty();
      if (service_.wanted == 0 || (is_halted && is_of_the_latest && !replica.was_ready)) {
        retire(replica);
      } else if (!is_away(replica)) {
        const bool is_current = (is_of_the_latest || is_halted) && !is_worn(replica);
        (is_current ? current_ : outdated_).push_back(&replica);
      }
    }
    for (std::vector<Replica*>* list : {&current_, &outdated_})
      std::ranges::sort(*list, std::greater{}, [](const Replica* each) {
        return std::tuple(!each->is_ready, each->attempt == 0, each->job);
      });
  }

  void retire(Replica& replica) {
    replica.retire_at = state_.now + (replica.is_ready ? service_.spec_of(replica).drain : 0s);
    note_change();
  }

  void retire_first_of(std::vector<Replica*>& list) {
    retire(*list.front());
    list.erase(list.begin());
  }

  void retire_the_outdated() {
    const auto serving = [&] { return std::ranges::count_if(service_.replicas, &Replica::serves); };
    const int needed = service_.wanted - service_.latest.spec.max_unavailable;
    // One that is only starting may be all that there is, so it stays while the new ones are not ready.
    const auto can_be_spared = [&](const Replica& replica) {
      const auto starting = std::ranges::count(outdated_, false, &Replica::is_ready);
      return replica.is_ready ? serving() > needed
                              : !service_.previous || replica.revision != service_.previous->number ||
                                    serving() + starting > needed;
    };
    while (!outdated_.empty() && can_be_spared(*outdated_.front())) retire_first_of(outdated_);

    const bool has_taken_over =
        outdated_.empty() && service_.halted.empty() && std::ranges::any_of(current_, &Replica::is_ready);
    if (has_taken_over && !std::exchange(service_.latest.is_proven, true)) note_change();
  }

  void retire_the_surplus() {
    while (std::ssize(current_) > service_.wanted) retire_first_of(current_);
  }

  void add_the_missing() {
    const Revision& revision = service_.active();
    const auto room = service_.wanted + revision.spec.max_surge - std::ssize(outdated_);
    auto missing = std::min<std::int64_t>(service_.wanted, room) - std::ssize(current_);
    if (missing <= 0 || !is_due(service_.retry_at.value_or(state_.now))) return;

    Submission submission{.spec = revision.spec.replica, .owner = service_.owner.user};
    submission.spec.part_of = {.service = service_.name, .revision = revision.number};
    for (; missing > 0; --missing) {
      const Result<> allowed = check_sponsor(state_, service_.owner, submission.spec);
      const Result<JobId> job = allowed ? submit(state_, submission) : std::unexpected(allowed.error());
      if (!job) {
        back_off("a replica was refused: " + to_text(job.error()));
        is_due(*service_.retry_at);
        return;
      }
      service_.replicas.push_back({.job = *job, .revision = revision.number, .since = state_.now});
      note_change();
    }
  }

  State& state_;
  Service& service_;
  std::vector<Replica*> current_;  // Good until a replica is added.
  std::vector<Replica*> outdated_;
};

}  // namespace

bool tend_services(State& state) {
  WorkflowBook& book = state.workflows;
  if (book.services_to_tend.empty()) return false;
  for (const std::string& name : std::exchange(book.services_to_tend, {})) {
    const auto found = book.services.find(name);
    if (found == book.services.end()) continue;
    Tender(state, found->second).tend();
    if (found->second.is_deleted && found->second.replicas.empty()) book.services.erase(found);
  }
  return true;
}

}  // namespace muster::control
