#include "kube/mirror.h"

#include "kube/conventions.h"

namespace muster::kube {
namespace {

const Mirror::Uids kNobody;

}  // namespace

void Mirror::file(const PodInfo& pod, bool is_there) {
  const auto file_in = [&](Index& index, const std::string& key, std::set<std::string>& changed) {
    if (key.empty()) return;
    changed.insert(key);
    Uids& uids = index[key];
    uids.erase(pod.uid);
    if (is_there) uids.insert(pod.uid);
    if (uids.empty()) index.erase(key);
  };
  const std::string* assumed = pod.node.empty() ? find_in(assumed_, pod.uid) : nullptr;
  if (!pod.is_over()) file_in(on_node_, assumed == nullptr ? pod.node : *assumed, news.occupancy);
  if (!pod.is_gone) file_in(of_gang_, pod.gang, news.gangs);
}

void Mirror::put_pod(PodInfo pod) {
  if (pod.wishes) pod.gang = gang_key(pod.space, gang_of(pod).title());
  const auto [entry, is_new] = pods_.try_emplace(pod.uid);
  PodInfo& known = entry->second;
  pod.had_ended_before = known.had_ended_before || (known.end && !known.is_leaving);
  if (!is_new && pod.is_like(known)) {
    known = std::move(pod);
    return;
  }
  if (pod.wishes || known.wishes) news.pods.insert(pod.uid);
  if (!is_new) file(known, false);
  if (!pod.node.empty()) assumed_.erase(pod.uid);
  known = std::move(pod);
  file(known, true);
}

void Mirror::drop_pod(const std::string& uid, bool is_wanted) {
  PodInfo* pod = find_in(pods_, uid);
  if (pod == nullptr) return;
  file(*pod, false);
  assumed_.erase(uid);
  if (pod->wishes) news.pods.insert(uid);
  pod->is_gone = true;
  if (!is_wanted) pods_.erase(uid);
}

void Mirror::forget_if_gone(const std::string& uid) {
  if (const PodInfo* pod = find_pod(uid); pod != nullptr && pod->is_gone) pods_.erase(uid);
}

void Mirror::assume(const std::string& uid, const std::string& node) {
  const PodInfo* pod = find_pod(uid);
  if (pod == nullptr || pod->is_gone || !pod->node.empty()) return;
  file(*pod, false);
  assumed_.erase(uid);
  if (!node.empty()) assumed_.emplace(uid, node);
  file(*pod, true);
}

const PodInfo* Mirror::find_pod(const std::string& uid) const { return find_in(pods_, uid); }

const Mirror::Uids& Mirror::pods_on(const std::string& node) const {
  const Uids* uids = find_in(on_node_, node);
  return uids == nullptr ? kNobody : *uids;
}

const Mirror::Uids& Mirror::pods_of(const std::string& gang) const {
  const Uids* uids = find_in(of_gang_, gang);
  return uids == nullptr ? kNobody : *uids;
}

std::vector<Tie> Mirror::ties_of(const PodInfo& pod) const {
  std::vector<Tie> ties;
  for (const Term& term : pod.terms) {
    Tie& tie = ties.emplace_back(term.tie);
    if (term.space_selector && term.space_selector->empty()) continue;
    Requirement& among = tie.pods.emplace_back(kNamespaceLabel, Requirement::Test::kIn, term.spaces);
    if (!term.space_selector) continue;
    for (const auto& [name, labels] : namespaces) {
      if (matches(*term.space_selector, labels)) among.values.push_back(name);
    }
  }
  return ties;
}

}  // namespace muster::kube
