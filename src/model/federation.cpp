#include "model/federation.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <set>
#include <tuple>

#include "model/limits.h"
#include "model/node.h"
#include "model/text.h"

namespace muster {
namespace {

Result<> check_cluster_name(const std::string& name) {
  if (name == kBestCluster || name == kEveryCluster)
    return fail(ErrorCode::kInvalid, fmt::format("a cluster can't be named '{}'", name));
  return validate_name("cluster", name);
}

}  // namespace

const PeerCluster* Federation::find_peer(std::string_view peer) const {
  const auto found = std::ranges::find(peers, peer, &PeerCluster::name);
  return found == peers.end() ? nullptr : &*found;
}

void rank_bids(std::span<Bid> bids, const JobSpec& spec) {
  constexpr double kUnknown = std::numeric_limits<double>::infinity();
  const std::vector<Bid> given(bids.begin(), bids.end());
  const auto rank_of = [&](const Bid& bid) {
    const Duration wait = bid.wait.value_or(Duration::max());
    const double cost = bid.currency == given.front().currency ? bid.cost.value_or(kUnknown) : kUnknown;
    const bool has_the_choice =
        spec.optimize != Optimize::kNone && spec.deadline && wait <= *spec.deadline - spec.time.value_or(0s);
    const double aim = spec.optimize == Optimize::kCarbon ? bid.carbon_kg.value_or(kUnknown) : cost;
    return std::tuple(bid.refusal.has_value(), !has_the_choice, has_the_choice ? aim : 0, wait, &bid);
  };
  std::vector<const Bid*> order(given.size());
  std::ranges::transform(given, order.begin(), [](const Bid& bid) { return &bid; });
  std::ranges::sort(order, {}, [&](const Bid* bid) { return rank_of(*bid); });
  std::ranges::transform(order, bids.begin(), [](const Bid* bid) { return *bid; });
}

bool is_tied_to_its_cluster(const JobSpec& spec) {
  return !spec.after.empty() || !spec.depends.empty() || spec.near || spec.apart_from;
}

Result<> validate(const Federation& federation) {
  if (federation.name.empty() && federation.peers.empty()) return {};
  if (federation.name.empty()) return fail(ErrorCode::kInvalid, "with peers, this cluster needs a `name`");
  MUSTER_TRY(check_cluster_name(federation.name));
  if (federation.peers.size() > limits::kPeers)
    return fail(ErrorCode::kTooLarge, fmt::format("beyond the limit of {} peers", limits::kPeers));
  if (federation.timeout < 100ms || federation.timeout > 20s)
    return fail(ErrorCode::kInvalid, "timeout must be from 0.1s to 20s");
  std::set<std::string> names{federation.name};
  for (const PeerCluster& peer : federation.peers) {
    MUSTER_TRY(check_cluster_name(peer.name));
    if (!names.insert(peer.name).second)
      return fail(ErrorCode::kInvalid, "two clusters are named " + in_quotes(peer.name));
  }
  return {};
}

}  // namespace muster
