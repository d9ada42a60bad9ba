#include "server/federating.h"

#include <fmt/core.h>

#include "model/text.h"
#include "os/clock.h"
#include "os/random.h"
#include "protocol/endpoint.h"
#include "server/admitting.h"
#include "server/courier.h"
#include "server/submitting.h"
#include "sim/federating.h"

namespace muster::server {
namespace {

using sim::bid_of;

// One job's way down its list of clusters.
class Routing : public std::enable_shared_from_this<Routing> {
 public:
  Routing(Services& services, Call call, std::string key)
      : services_(services), call_(std::move(call)), key_(std::move(key)) {}

  // Returns whether it has answered, or will.
  Result<bool> answer_repeat() {
    const Result<std::optional<JobId>> own = submitted_before(services_, user().uid, key_);
    MUSTER_TRY(own);
    if (!*own)
      return services_.courier.repeat(user(), key_,
                                      [call = call_](const Result<api::Job>& job) { call.reply(job); });
    MUSTER_TRY(submit_here(services_, call_, key_));
    return true;
  }

  void follow(JobSpec spec, std::vector<Bid> bids) {
    spec_ = std::move(spec);
    bids_ = std::move(bids);
    const Result<bool> was_overtaken = answer_repeat();
    if (!was_overtaken) call_.refuse(was_overtaken.error());
    if (was_overtaken == false) try_next();
  }

 private:
  [[nodiscard]] const User& user() const { return call_.caller.actor.user; }

  void try_next() {
    if (const Result<> writable = services_.engine.writable(); !writable) {
      call_.refuse(writable.error());
      return;
    }
    for (Bid& bid : bids_) {
      if (bid.refusal) continue;
      const bool is_home = bid.cluster == services_.peers.federation().name;
      const Result<> begun = is_home ? submit_here(services_, call_, key_) : send_to(bid);
      if (begun) return;
      bid.refusal = begun.error();
    }
    call_.refuse(refusal_of_all());
  }

  Result<> send_to(Bid& bid) {
    AuditRecord record = call_.audit_record();
    record.detail = "for cluster " + bid.cluster;
    services_.auditor.write(std::move(record));
    return services_.courier.send(
        {.owner = user(), .key = key_, .cluster = bid.cluster, .made = os::now(), .spec = spec_},
        [self = shared_from_this(), &bid](const Result<api::Job>& job) {
          if (job || job.error().code == ErrorCode::kUnavailable) {
            self->call_.reply(job);
            return;
          }
          bid.refusal = job.error();
          self->try_next();
        });
  }

  [[nodiscard]] Error refusal_of_all() const {
    if (bids_.size() == 1) return *bids_.front().refusal;
    std::vector<std::string> reasons(bids_.size());
    std::ranges::transform(bids_, reasons.begin(), [](const Bid& bid) { return bid.refusal->message; });
    return {.code = ErrorCode::kNeverFits,
            .message = "no cluster takes the job:\n  " + joined(reasons, "\n  ")};
  }

  Services& services_;
  Call call_;
  std::string key_;
  JobSpec spec_;
  std::vector<Bid> bids_;
};

Result<> submit_to(Services& services, const Call& call, const std::string& cluster) {
  MUSTER_TRY(services.engine.writable());
  const std::string_view given = call.exchange->request().header("Idempotency-Key");
  const auto routing =
      std::make_shared<Routing>(services, call, given.empty() ? os::random_hex(16) : std::string(given));
  const Result<bool> is_repeat = routing->answer_repeat();
  MUSTER_TRY(is_repeat);
  if (*is_repeat) return {};
  Result<JobSpec> spec = call.input<JobSpec>();
  MUSTER_TRY(spec);
  MUSTER_TRY(validate(*spec));
  if (cluster == kBestCluster) {
    gather_bids(services, call, *spec, std::bind_front(&Routing::follow, routing, *spec));
    return {};
  }
  MUSTER_TRY(services.peers.check_known(cluster));
  routing->follow(std::move(*spec), {{.cluster = cluster}});
  return {};
}

}  // namespace

std::string cluster_named_in(const Services& services, const Call& call) {
  const std::string_view named = call.exchange->request().header(protocol::kClusterHeader);
  const Federation& federation = services.peers.federation();
  const bool is_this = named == federation.name || (named == kBestCluster && federation.peers.empty());
  return is_this ? "" : std::string(named);
}

Result<> serve_for_peer(Services& services, const Call& call, const Route& route) {
  const std::string cluster = cluster_named_in(services, call);
  if (!route.crosses_clusters)
    return fail(ErrorCode::kInvalid, "this can't be asked of another cluster", "log in to that one");
  if (route.name == "submitJob") return submit_to(services, call, cluster);
  if (route.method != "GET") {
    AuditRecord record = call.audit_record();
    record.detail = "for cluster " + cluster;
    services.auditor.write(std::move(record));
  }
  return services.peers.relay(
      cluster, call.caller.actor.user.name, call.exchange, [call](const Error& why) { call.refuse(why); },
      [&services, caller = call.caller] { return services.identity.is_still_good(caller); });
}

void gather_bids(Services& services, const Call& call, const JobSpec& spec,
                 std::function<void(std::vector<Bid>)> then) {
  const Federation& federation = services.peers.federation();
  const std::size_t peers = is_tied_to_its_cluster(spec) ? 0 : federation.peers.size();
  struct Auction {
    std::vector<Bid> bids;
    std::size_t awaited = 0;
  };
  const auto auction = std::make_shared<Auction>(std::vector<Bid>(1 + peers), 1 + peers);
  const auto take = [auction, spec, then = std::move(then)](std::size_t position, Bid bid) {
    auction->bids[position] = std::move(bid);
    if (--auction->awaited > 0) return;
    rank_bids(auction->bids, spec);
    then(std::move(auction->bids));
  };

  // No peer has its code yet, nor needs its variables to answer.
  JobSpec outline = spec;
  if (!std::exchange(outline.staging.code, {}).empty() && outline.container.image.empty())
    outline.container.workdir.clear();
  outline.env = {};
  const std::string body = format::to_json(outline, format::JsonWriter::Style::kExact);
  for (std::size_t at = 0; at < peers; ++at) {
    services.peers.ask(federation.peers[at].name, call.caller.actor.user.name,
                       {.method = "POST",
                        .target = "/v1/dry-run",
                        .headers = {{"Content-Type", "application/json"}},
                        .body = body},
                       Peers::IfAway::kGiveUp,
                       [take, at, name = federation.peers[at].name](const Peers::Answer& answer) {
                         take(at + 1, bid_of(name, answer.body ? format::from_json<api::Job>(*answer.body)
                                                               : std::unexpected(answer.body.error())));
                       });
  }
  foresee_here(services, call, spec, [take, name = federation.name](Result<api::Job> outlook) {
    if (!outlook) outlook.error().message = fmt::format("cluster {}: {}", name, outlook.error().message);
    take(0, bid_of(name, outlook));
  });
}

}  // namespace muster::server
