// Pools, the grid and the federation.
#include <array>

#include "format/config_file.h"
#include "format/records.h"
#include "format/urls.h"

namespace muster::format {

using namespace std::string_view_literals;

namespace {

template <class T>
void check_with_validate(Reader& reader, const Value& value, void* record) {
  if (const Result<> valid = validate(*static_cast<T*>(record)); !valid) reader.problem(value, valid.error());
}

void check_source(Reader& reader, const Value& value, void* record) {
  auto& source = *static_cast<GridSource*>(record);
  source.fixed = Series::hourly(source.hourly);
  if (const Result<> safe = source.url.empty() ? Result<>() : check_private_url(source.url); !safe)
    reader.problem(value, safe.error());
}

void check_peer(Reader& reader, const Value& value, void* record) {
  const PeerCluster& peer = *static_cast<PeerCluster*>(record);
  if (peer.token.starts_with("user-") && !peer.server.empty()) return;
  reader.problem(value,
                 {.message = peer.server.empty() || peer.token.empty()
                                 ? "a peer needs its `server` and a `token`"
                                 : "the peer's token is not one that muster has made for that",
                  .hint = "`muster token create --peer NAME` there makes one, for this cluster's name"});
}

}  // namespace

Names names_of(Tag<Cloud>) {
  static constexpr std::array kNames{"aws"sv, "gcp"sv, "azure"sv};
  return kNames;
}

Names names_of(Tag<Machine::Phase>) {
  static constexpr std::array kNames{"off"sv, "starting"sv, "up"sv, "stopping"sv};
  return kNames;
}

Names names_of(Tag<Optimize>) {
  static constexpr std::array kNames{"none"sv, "carbon"sv, "cost"sv};
  return kNames;
}

Names names_of(Tag<GridService>) {
  static constexpr std::array kNames{"electricity_maps"sv, "watttime"sv, "british_grid"sv};
  return kNames;
}

const Record& record_of(Tag<NoticeSource>) {
  using T = NoticeSource;
  static const Record kRecord{"NoticeSource",
                              {field<&T::cloud>("cloud").as_required(), field<&T::url>("url").as_required()}};
  return kRecord;
}

const Record& record_of(Tag<Machine>) {
  using T = Machine;
  static const Record kRecord{
      "Machine",
      {field<&T::pool>("pool"), field<&T::phase>("phase"), field<&T::id>("id", "As its provider knows it"),
       field<&T::batch>("batch", "The id of the first of those that were started together"),
       field<&T::ordered>("ordered"), field<&T::created>("created"),
       field<&T::reclaim_at>("reclaim_at", "When its cloud will take it back"),
       field<&T::note>("note", "Why it was started, or is stopping")}};
  return kRecord;
}

const Record& record_of(Tag<Pool>) {
  using T = Pool;
  static const Record kRecord =
      Record{
          "PoolConfig",
          {field<&T::name>("name").as_required(), field<&T::nodes>("nodes"),
           field<&T::min_nodes>("min_nodes"), field<&T::max_nodes>("max_nodes"), field<&T::price>("price"),
           field<&T::carbon>("carbon"), field<&T::boot_time>("boot_time"),
           field<&T::join_within>("join_within"), field<&T::wait>("wait"), field<&T::idle>("idle"),
           field<&T::spot>("spot"), field<&T::notice>("notice"), field<&T::allow>("allow"),
           field<&T::provider>("provider"), field<&T::settings>("settings"), field<&T::timeout>("timeout")},
          check_with_validate<Pool>}
          .including(record_of(Tag<NodeDeclaration>{}), MemberOf<&T::declared>::step);
  return kRecord;
}

const Record& record_of(Tag<PoolHistory>) {
  using T = PoolHistory;
  static const Record kRecord{
      "PoolHistory",
      {field<&T::pool>("pool"), field<&T::started>("started"), field<&T::reclaimed>("reclaimed"),
       field<&T::node_hours>("node_hours"), field<&T::bill>("bill"), field<&T::recent_hours>("recent_hours"),
       field<&T::recent_reclaims>("recent_reclaims"), field<&T::as_of>("as_of"),
       field<&T::failures>("failures"), field<&T::retry_at>("retry_at"), field<&T::trouble>("trouble")}};
  return kRecord;
}

const Record& record_of(Tag<PoolStatus>) {
  using T = PoolStatus;
  static const Record kRecord{
      "Pool",
      {field<&T::name>("name"), field<&T::is_rented>("is_rented", "If not, its nodes are the site's own"),
       field<&T::spot>("spot"), field<&T::price>("price", "Of a node, for an hour"),
       field<&T::min_nodes>("min_nodes"), field<&T::max_nodes>("max_nodes"), field<&T::starting>("starting"),
       field<&T::up>("up"), field<&T::idle>("idle", "Of those that are up"), field<&T::stopping>("stopping"),
       field<&T::started>("started", "Machines, ever"), field<&T::reclaimed>("reclaimed", "Of those"),
       field<&T::reclaims_a_day>("reclaims_a_day", "Of one node, as expected now; only for spot"),
       field<&T::node_hours>("node_hours", "From creation to deletion, ever"),
       field<&T::bill>("bill", "For those hours"),
       field<&T::trouble>("trouble", "What last went wrong, until nodes join again"),
       field<&T::retry_at>("retry_at", "It starts nothing before then")}};
  return kRecord;
}

const Record& record_of(Tag<GridSource>) {
  using T = GridSource;
  static const Record kRecord{
      "GridSource",
      {field<&T::hourly>("hourly"), field<&T::file>("file"), field<&T::column>("column"),
       field<&T::unit>("unit"), field<&T::service>("service"), field<&T::url>("url"), field<&T::zone>("zone"),
       field<&T::token>("token"), field<&T::user>("user"), field<&T::password>("password"),
       field<&T::every>("every"), field<&T::stale_after>("stale_after")},
      check_source};
  return kRecord;
}

const Record& record_of(Tag<Deferral>) {
  using T = Deferral;
  static const Record kRecord{
      "Deferral",
      {field<&T::until>("until"),
       field<&T::at_once>("at_once", "The mean g/kWh, or price of a kWh, had it not been deferred"),
       field<&T::then>("then", "And as it is"), field<&T::is_over>("is_over")}};
  return kRecord;
}

const Record& record_of(Tag<PeerCluster>) {
  using T = PeerCluster;
  static const Record kRecord{
      "PeerCluster",
      {field<&T::name>("name").as_required(), field<&T::server>("server"), field<&T::token>("token")},
      check_peer};
  return kRecord;
}

const Record& record_of(Tag<PeerTrust>) {
  using T = PeerTrust;
  static const Record kRecord{"PeerTrust",
                              {field<&T::cluster>("cluster").as_required(), field<&T::users>("users"),
                               field<&T::accounts>("accounts")}};
  return kRecord;
}

const Record& record_of(Tag<Federation>) {
  using T = Federation;
  static const Record kRecord{"Federation",
                              {field<&T::name>("name"), field<&T::peers>("peers"), field<&T::trust>("trust"),
                               field<&T::timeout>("timeout")},
                              check_with_validate<Federation>};
  return kRecord;
}

const Record& record_of(Tag<Bid>) {
  using T = Bid;
  static const Record kRecord{
      "Bid",
      {field<&T::cluster>("cluster"), field<&T::refusal>("refusal", "Or why it could not be asked"),
       field<&T::wait>("wait", "Until the job would start; null if unknown"), field<&T::cost>("cost"),
       field<&T::currency>("currency"), field<&T::carbon_kg>("carbon_kg")}};
  return kRecord;
}

const Record& record_of(Tag<Dispatch>) {
  using T = Dispatch;
  static const Record kRecord{
      "StoredDispatch",
      {field<&T::owner>("owner").as_required(), field<&T::key>("key"), field<&T::cluster>("cluster"),
       field<&T::made>("made"), field<&T::spec>("spec"), field<&T::job>("job"),
       field<&T::refusal>("refusal")}};
  return kRecord;
}

}  // namespace muster::format
