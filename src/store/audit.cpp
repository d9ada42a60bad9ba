// The audit trail. The store keeps its links, and leaves hashing them to others.
#include <fmt/core.h>

#include "format/units.h"
#include "store/rows.h"
#include "store/store.h"

namespace muster::store {
namespace {

// As it stands in a record.
std::string in_json(std::string_view text) {
  const std::string quoted = format::JsonWriter(format::JsonWriter::Style::kPublic).string(text).take();
  return quoted.substr(1, quoted.size() - 2);
}

std::string member(std::string_view key, std::string_view text) {
  return text.empty() ? "" : fmt::format(R"("{}":"{}")", key, in_json(text));
}

}  // namespace

Result<> Store::append_audit(const std::vector<AuditLink>& links) {
  if (links.empty()) return {};
  for (const AuditLink& link : links) {
    // One that is in its place is a forgery, since the head says where the chain ends.
    MUSTER_TRY(
        database_->run("INSERT INTO audit VALUES (?, ?, ?, ?, ?) ON CONFLICT (number) DO UPDATE SET time_ms "
                       "= excluded.time_ms,"
                       " record = excluded.record, previous = excluded.previous, hash = excluded.hash",
                       {link.number, number(link.time), link.text, link.previous, link.hash}));
  }
  return write_setting(*database_, "audit_head",
                       fmt::format("{} {}", links.back().number, links.back().hash));
}

Result<AuditBounds> Store::audit_bounds() {
  AuditBounds bounds;
  MUSTER_TRY(database_->run("SELECT name, value FROM settings WHERE name IN ('audit_first', 'audit_head')",
                            {}, [&](const Row& row) -> Result<> {
                              const std::string_view value = row.text(1);
                              const std::size_t blank = value.find(' ');
                              const std::int64_t at =
                                  format::parse_integer(value.substr(0, blank), 0, INT64_MAX / 2).value_or(0);
                              if (row.text(0) == "audit_first") {
                                bounds.first = at;
                              } else {
                                bounds.head = {.number = at, .hash = std::string(value.substr(blank + 1))};
                              }
                              return {};
                            }));
  return bounds;
}

Result<std::vector<AuditLink>> Store::audit_links(const api::AuditQuery& query) {
#define MUSTER_AUDIT_FILTER                                                                               \
  " AND time_ms BETWEEN ?2 AND ?3 AND instr(record, ?4) > 0 AND instr(record, ?5) > 0 AND instr(record, " \
  "?6) > 0"                                                                                               \
  " AND instr(record, ?7) > 0 AND instr(record, ?8) > 0"
  const char* sql = query.latest ? "SELECT * FROM audit WHERE number < ?1" MUSTER_AUDIT_FILTER
                                   " ORDER BY number DESC LIMIT ?9"
                                 : "SELECT * FROM audit WHERE number > ?1" MUSTER_AUDIT_FILTER
                                   " ORDER BY number LIMIT ?9";
#undef MUSTER_AUDIT_FILTER
  std::vector<AuditLink> links;
  MUSTER_TRY(database_->run(
      sql,
      {query.latest && query.after == 0 ? INT64_MAX : query.after,
       number(query.since.value_or(Instant::min())), number(query.until.value_or(Instant::max())),
       member("user", query.user), member("action", query.action), member("subject", query.subject),
       in_json(query.text), query.refused ? R"("refusal":")" : "", query.limit},
      [&](const Row& row) -> Result<> {
        links.push_back({.number = row.integer(0),
                         .time = Instant{Duration{row.integer(1)}},
                         .text = std::string(row.text(2)),
                         .previous = std::string(row.text(3)),
                         .hash = std::string(row.text(4))});
        return {};
      }));
  return links;
}

Result<std::int64_t> Store::prune_audit(Instant cutoff, std::int64_t most) {
  std::int64_t old = 0;
  std::optional<std::int64_t> first_kept;
  bool is_all_old = true;
  MUSTER_TRY(database_->run("SELECT number, time_ms FROM audit ORDER BY number LIMIT ?", {most + 1},
                            [&](const Row& row) -> Result<> {
                              if (!is_all_old) return {};
                              old += first_kept ? 1 : 0;
                              first_kept = row.integer(0);
                              is_all_old = row.integer(1) < number(cutoff);
                              return {};
                            }));
  if (old == 0) return 0;
  MUSTER_TRY(write([&]() -> Result<> {
    MUSTER_TRY(database_->run("DELETE FROM audit WHERE number < ?", {*first_kept}));
    return write_setting(*database_, "audit_first", std::to_string(*first_kept));
  }));
  return old;
}

}  // namespace muster::store
