// Which server may write. PostgreSQL settles that by its own clock. For SQLite the lock on the state folder
// does, and the epoch only tells a server that its store has been restored beneath it.
#include <fmt/core.h>

#include <algorithm>

#include "os/clock.h"
#include "store/store.h"

namespace muster::store {
namespace {

constexpr Duration kFirstLease = 30s;  // A new leader has a whole cluster to load before it renews.

// Tied to the clock, so that a store restored from a backup still outranks the server that went on.
std::int64_t epoch_after(std::int64_t previous) {
  return std::max(previous + 1, os::now().time_since_epoch() / 1s);
}

std::unexpected<Error> led_by(const Leader& leader) {
  return fail(ErrorCode::kUnavailable, fmt::format("the server at {} leads this cluster", leader.address));
}

}  // namespace

Result<std::int64_t> Store::stored_epoch() {
  const auto epoch = database_->integer(is_shared() ? "SELECT epoch FROM leader"
                                                    : "SELECT value FROM settings WHERE name = 'epoch'");
  MUSTER_TRY(epoch);
  return epoch->value_or(0);
}

Result<Leader> Store::leader() {
  Leader leader;
  MUSTER_TRY(
      database_->run("SELECT epoch, holder, address, (extract(epoch FROM good_until - clock_timestamp()) * "
                     "1000)::bigint FROM leader",
                     {}, [&](const Row& row) -> Result<> {
                       leader = {.epoch = row.integer(0),
                                 .id = std::string(row.text(1)),
                                 .address = std::string(row.text(2)),
                                 .lease_left = Duration{row.integer(3)}};
                       return {};
                     }));
  return leader;
}

Result<> Store::cut_off(std::int64_t epoch) {
  return database_->run(
      "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
      " WHERE datname = current_database() AND application_name = 'muster leader ' || ?::text",
      {epoch});
}

Result<std::int64_t> Store::take_lead(const Candidate& candidate) {
  Result<std::int64_t> epoch = stored_epoch();
  MUSTER_TRY(epoch);
  epoch = epoch_after(*epoch);
  if (is_shared()) {
    const Result<Leader> before = leader();
    MUSTER_TRY(before);
    if (!before->gives_way_to(candidate) || before->epoch >= *epoch) return led_by(*before);
    MUSTER_TRY(cut_off(before->epoch));
    const auto won = database_->integer(
        "UPDATE leader SET epoch = ?1, holder = ?2, address = ?3, good_until = clock_timestamp() + ?4 * "
        "interval '1 ms'"
        " WHERE epoch = ?5 AND (good_until <= clock_timestamp() OR holder = ?2) RETURNING epoch",
        {*epoch, candidate.id, candidate.address, kFirstLease.count(), before->epoch});
    MUSTER_TRY(won);
    if (!*won) return led_by(leader().value_or(*before));
  }
  epoch_ = is_shared() ? *epoch : 0;
  MUSTER_TRY(save({{"epoch", std::to_string(*epoch)}}));
  return epoch_ = *epoch;
}

Result<bool> Store::renew(std::int64_t epoch, Duration lease) {
  const auto present = is_shared() ? database_->integer(
                                         "UPDATE leader SET good_until = clock_timestamp() + ? * interval '1 "
                                         "ms' WHERE epoch = ? RETURNING epoch",
                                         {lease.count(), epoch})
                                   : database_->integer("SELECT value FROM settings WHERE name = 'epoch'");
  MUSTER_TRY(present);
  return *present == epoch;
}

Result<> Store::write(const Database::Body& body) {
  return database_->transaction([&]() -> Result<> {
    if (epoch_ != 0 && is_shared()) MUSTER_TRY(database_->run("SELECT must_lead(?)", {epoch_}));
    if (epoch_ != 0 && !is_shared()) {
      const Result<std::int64_t> present = stored_epoch();
      MUSTER_TRY(present);
      if (*present != epoch_)
        return fail(ErrorCode::kUnavailable, "the store has been restored from a backup");
    }
    return body();
  });
}

}  // namespace muster::store
