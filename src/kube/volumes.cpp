#include "kube/volumes.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace muster::kube {
namespace {

using Names = std::set<std::string>;

std::unexpected<Error> problem_with(const std::string& key, std::string_view what) {
  return fail(ErrorCode::kUnavailable, fmt::format("the claim {} {}", name_in(key), what));
}

bool would_do(const VolumeInfo& volume, const ClaimInfo& claim) {
  const Storage& has = volume.has;
  const Storage& wants = claim.wants;
  return volume.is_available && volume.claim.empty() && has.storage_class == wants.storage_class &&
         has.size >= wants.size && has.volume_mode == wants.volume_mode &&
         std::ranges::includes(has.modes, wants.modes) &&
         (!claim.selector || matches(*claim.selector, volume.labels));
}

// The one that it has, or is about to have. Null if there is none.
const VolumeInfo* volume_of(const std::string& key, const ClaimInfo& claim, const Mirror& mirror) {
  if (!claim.volume.empty()) return find_in(mirror.volumes, claim.volume);
  const auto kept = std::ranges::find_if(mirror.volumes, [&](const auto& entry) {
    return entry.second.claim == key &&
           (entry.second.claim_uid.empty() || entry.second.claim_uid == claim.uid);
  });
  return kept == mirror.volumes.end() ? nullptr : &kept->second;
}

// The smallest that the node can reach. Empty if there is none.
std::string best_volume(const ClaimInfo& claim, const Labels& node, const Mirror& mirror,
                        const Names& taken) {
  std::pair<Bytes, std::string> best{Bytes{INT64_MAX}, ""};
  for (const auto& [name, volume] : mirror.volumes) {
    if (volume.has.size < best.first && would_do(volume, claim) && !taken.contains(name) &&
        matches_each(volume.nodes, node))
      best = {volume.has.size, name};
  }
  return best.second;
}

Alternatives where_it_could_be_bound(const ClaimInfo& claim, const StorageClass& storage_class,
                                     const Mirror& mirror) {
  std::set<Selector> selectors;
  std::map<std::string, Names> lists;  // Local volumes each name one host, and make one long list of those.
  const auto add = [&](const std::vector<Alternatives>& nodes) {
    for (const Selector& each : nodes.empty() ? Alternatives{Selector{}} : nodes.front()) {
      if (each.size() == 1 && each[0].test == Requirement::Test::kIn) {
        lists[each[0].key].insert(each[0].values.begin(), each[0].values.end());
      } else {
        selectors.insert(each);
      }
    }
  };
  if (storage_class.provisions) add(storage_class.nodes);
  for (const auto& [name, volume] : mirror.volumes) {
    if (would_do(volume, claim)) add(volume.nodes);
  }
  if (selectors.contains({})) return {Selector{}};
  for (const auto& [key, values] : lists)
    selectors.insert({{.key = key, .values = {values.begin(), values.end()}}});
  return {selectors.begin(), selectors.end()};
}

// The volumes that would do for a claim, filed by their host where they name just that.
class Candidates {
 public:
  Candidates(const ClaimInfo& claim, const Mirror& mirror) {
    for (const auto& [name, volume] : mirror.volumes) {
      if (would_do(volume, claim)) by_host_[host_of(volume)].push_back(&volume);
    }
  }

  // Adds the smallest that the node can reach to `taken`. Returns whether there is one.
  bool take_one(const Labels& node, std::set<const VolumeInfo*>& taken) {
    const VolumeInfo* best = nullptr;
    for (const std::string& host : {value_in(node, kHostnameLabel), std::string()}) {
      for (const VolumeInfo* volume : by_host_[host]) {
        if ((best == nullptr || volume->has.size < best->has.size) && !taken.contains(volume) &&
            matches_each(volume->nodes, node))
          best = volume;
      }
    }
    return best != nullptr && taken.insert(best).second;
  }

 private:
  static std::string host_of(const VolumeInfo& volume) {
    if (volume.nodes.empty() || volume.nodes[0].size() != 1) return "";
    const Requirement& first = volume.nodes[0][0].front();
    return first.key == kHostnameLabel && first.test == Requirement::Test::kIn && first.values.size() == 1
               ? first.values[0]
               : "";
  }

  std::map<std::string, std::vector<const VolumeInfo*>> by_host_;
};

// Those that have a volume for each of the claims.
Alternatives nodes_with_all(const std::vector<const ClaimInfo*>& claims, const Mirror& mirror) {
  std::vector<Candidates> candidates;
  candidates.reserve(claims.size());
  for (const ClaimInfo* claim : claims) candidates.emplace_back(*claim, mirror);
  Requirement named{.key = kNodeNameLabel};
  for (const auto& [name, node] : mirror.nodes) {
    std::set<const VolumeInfo*> taken;
    const auto finds_one = [&, &labels = node.labels](Candidates& each) {
      return each.take_one(labels, taken);
    };
    if (std::ranges::all_of(candidates, finds_one)) named.values.push_back(name);
  }
  return named.values.empty() ? Alternatives{} : Alternatives{{named}};
}

// Returns whether it must have one of the volumes that exist.
Result<bool> add_needs(const std::string& key, const ClaimInfo& claim, const Mirror& mirror,
                       VolumeNeeds& needs) {
  if (claim.is_leaving) return problem_with(key, "is being deleted");
  if (std::ranges::count(claim.wants.modes, "ReadWriteOncePod") > 0 && !claim.is_a_pods_own)
    needs.sole_claims.push_back(key);
  const StorageClass* storage_class = find_in(mirror.storage_classes, claim.wants.storage_class);
  if (!claim.is_bound &&
      (storage_class == nullptr || !storage_class->waits_for_a_consumer || !claim.volume.empty()))
    return problem_with(key, "has yet to be bound");
  if (const VolumeInfo* volume = volume_of(key, claim, mirror)) {
    needs.nodes.insert(needs.nodes.end(), volume->nodes.begin(), volume->nodes.end());
    return false;
  }
  if (claim.is_bound)
    return problem_with(key, fmt::format("is bound to the volume {}, which does not exist", claim.volume));
  if (!claim.selected_node.empty()) {
    needs.nodes.push_back({{{.key = kNodeNameLabel, .values = {claim.selected_node}}}});
    return false;
  }
  Alternatives any = where_it_could_be_bound(claim, *storage_class, mirror);
  if (any.empty()) return problem_with(key, "finds no volume that would do, and its class makes none");
  if (!any.front().empty()) needs.nodes.push_back(std::move(any));
  return !storage_class->provisions;
}

}  // namespace

Result<VolumeNeeds> volume_needs_of(const PodInfo& pod, const Mirror& mirror) {
  VolumeNeeds needs;
  std::vector<const ClaimInfo*> local;
  for (const std::string& name : Names(pod.wishes->claims.begin(), pod.wishes->claims.end())) {
    const std::string key = pod.space + "/" + name;
    const ClaimInfo* claim = find_in(mirror.claims, key);
    if (claim == nullptr) return problem_with(key, "does not exist");
    const Result<bool> is_local = add_needs(key, *claim, mirror, needs);
    MUSTER_TRY(is_local);
    if (*is_local) local.push_back(claim);
  }
  needs.takes_local_volumes = !local.empty();
  if (local.size() < 2) return needs;
  std::ranges::sort(local, std::greater{}, [](const ClaimInfo* claim) { return claim->wants.size; });
  if (needs.nodes.emplace_back(nodes_with_all(local, mirror)).empty())
    return fail(ErrorCode::kUnavailable, "no node has a free volume for each of its claims");
  return needs;
}

Result<std::string> VolumeBinder::prepare(const PodInfo& pod, const std::string& node) {
  std::string awaited;
  for (const std::string& name : pod.wishes->claims) {
    const std::string key = pod.space + "/" + name;
    const ClaimInfo* claim = find_in(mirror_.claims, key);
    if (claim == nullptr || claim->is_leaving) return problem_with(key, "has been deleted");
    const VolumeInfo* volume = volume_of(key, *claim, mirror_);
    if (volume != nullptr && !matches_each(volume->nodes, mirror_.nodes.at(node).labels))
      return problem_with(key, fmt::format("has a volume that {} can't reach", node));
    if (claim->is_bound && volume != nullptr) {
      orders_.erase(key);
      continue;
    }
    awaited = name;
    if (volume == nullptr && claim->volume.empty()) MUSTER_TRY(await(key, *claim, node));
  }
  return awaited;
}

Result<> VolumeBinder::await(const std::string& key, const ClaimInfo& claim, const std::string& node) {
  Order* given = find_in(orders_, key);
  if (!claim.selected_node.empty()) {
    if (claim.selected_node != node)
      return problem_with(key, "is being provisioned for " + claim.selected_node);
    orders_[key].was_seen = true;
    return {};
  }
  if (given == nullptr) return order(key, claim, node);
  // That is how a provisioner asks for another node.
  if (given->was_seen) return problem_with(key, "could not be provisioned for " + node);
  if (!given->failure.empty()) return problem_with(key, "could not be given a volume: " + given->failure);
  return {};
}

Result<> VolumeBinder::order(const std::string& key, const ClaimInfo& claim, const std::string& node) {
  const Labels& labels = mirror_.nodes.at(node).labels;
  Names taken;
  for (const auto& [other, given] : orders_) taken.insert(given.volume);
  const std::string volume = best_volume(claim, labels, mirror_, taken);
  const StorageClass* storage_class = find_in(mirror_.storage_classes, claim.wants.storage_class);
  if (volume.empty() &&
      (storage_class == nullptr || !storage_class->provisions || !matches_each(storage_class->nodes, labels)))
    return problem_with(key, "finds no volume on " + node);

  const std::string space = key.substr(0, key.find('/'));
  Request patch{.method = "PATCH", .content_type = kMergePatch};
  if (volume.empty()) {
    patch.path = path_of(space, "persistentvolumeclaims", name_in(key));
    patch.body = fmt::format(R"({{"metadata":{{"resourceVersion":{},"annotations":{{"{}":{}}}}}}})",
                             quoted(claim.version), kSelectedNode, quoted(node));
  } else {
    patch.path = "/api/v1/persistentvolumes/" + net::url_encode(volume);
    patch.body = fmt::format(
        R"({{"metadata":{{"resourceVersion":{},"annotations":{{"pv.kubernetes.io/bound-by-controller":"yes"}}}},)"
        R"("spec":{{"claimRef":{{"apiVersion":"v1","kind":"PersistentVolumeClaim","namespace":{},"name":{},"uid":{}}}}}}})",
        quoted(mirror_.volumes.at(volume).version), quoted(space), quoted(name_in(key)), quoted(claim.uid));
  }
  orders_[key] = {.volume = volume};
  api_.send(std::move(patch), [this, key](const Answer& answer) {
    if (answer.is_ok() || !orders_.contains(key)) return;
    orders_[key].failure = answer.why();
    on_answer_();
  });
  return {};
}

void VolumeBinder::forget(const PodInfo& pod) {
  for (const std::string& name : pod.wishes->claims) orders_.erase(pod.space + "/" + name);
}

}  // namespace muster::kube
