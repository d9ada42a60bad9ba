#include "server/opening.h"

#include <fmt/core.h>

#include "server/migrating.h"
#include "server/providers.h"
#include "server/standby.h"

namespace muster::server {
namespace {

// Or agents would find a new cluster, whose key they don't know.
Result<> check_not_left_behind(store::Store& store, const std::string& state) {
  const std::string file = store_location(state, {});
  const Result<store::Settings> settings = store.settings();
  MUSTER_TRY(settings);
  if (settings->contains("cluster") || !os::exists(file)) return {};
  return fail(
      ErrorCode::kConflict, fmt::format("'{}' holds no cluster, but '{}' does", store.name(), file),
      fmt::format("to move it, run `muster restore {} --config FILE`; for a new one, move that file aside",
                  file));
}

// What is left in SQLite has the same keys and would get a later epoch, so agents would follow it.
Result<> check_has_not_moved(const std::string& state, const Config& config) {
  if (!config.database.empty() || !os::exists(server_id_file(state))) return {};
  return fail(
      ErrorCode::kConflict, fmt::format("the server of '{}' has used PostgreSQL", state),
      fmt::format("name its configuration with --config. To go back to SQLite, restore a backup here, "
                  "or delete '{}' to use what was left",
                  server_id_file(state)));
}

Result<std::int64_t> take_lead(store::Store& store, const Options& options, const Config& config) {
  if (!store.is_shared()) return store.take_lead({});
  MUSTER_TRY(check_not_left_behind(store, options.state));
  const Result<store::Candidate> candidate = candidate_for(options, config);
  MUSTER_TRY(candidate);
  return store.take_lead(*candidate);
}

}  // namespace

std::string store_location(const std::string& state, const Config& config) {
  return config.database.empty() ? state + "/muster.db" : config.database;
}

std::string server_id_file(const std::string& state) { return state + "/server-id"; }

Result<Opened> open_state(const Options& options, const Config& config) {
  Result<os::Fd> lock = os::claim_folder(options.state, "server or agent");
  MUSTER_TRY(lock);
  MUSTER_TRY(check_has_not_moved(options.state, config));
  const std::string file = store_location(options.state, config);
  Result<store::Store> writer = open_store(file, options.state);
  MUSTER_TRY(writer);
  // A damaged file is refused before anything is written. A shared store stands still only once we lead.
  Result<SavedCluster> saved = writer->is_shared() ? SavedCluster{} : writer->load();
  MUSTER_TRY(saved);
  const Result<std::int64_t> epoch = take_lead(*writer, options, config);
  MUSTER_TRY(epoch);
  if (writer->is_shared()) saved = writer->load();
  MUSTER_TRY(saved);
  MUSTER_TRY(check_finds_machines(saved->nodes, *writer, config));
  Result<std::vector<StoredToken>> tokens = writer->tokens();
  MUSTER_TRY(tokens);
  Result<std::vector<StoredSecret>> secrets = writer->secrets();
  MUSTER_TRY(secrets);
  Result<store::AuditBounds> audit = writer->audit_bounds();
  MUSTER_TRY(audit);
  Result<Keys> keys = load_keys(*writer, *epoch);
  MUSTER_TRY(keys);
  Result<store::Store> lookups = store::Store::open_for_reading(file, store::kLease);
  MUSTER_TRY(lookups);
  Result<store::Store> listings = store::Store::open_for_reading(file, 1min);
  MUSTER_TRY(listings);
  Result<store::Store> lease = store::Store::open_for_reading(file, store::kLease);
  MUSTER_TRY(lease);
  return Opened{.lock = std::move(*lock),
                .writer = std::move(*writer),
                .lookups = std::move(*lookups),
                .listings = std::move(*listings),
                .lease = std::move(*lease),
                .keys = std::move(*keys),
                .saved = std::move(*saved),
                .tokens = std::move(*tokens),
                .secrets = std::move(*secrets),
                .audit_head = std::move(audit->head)};
}

}  // namespace muster::server
