#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "kube/objects.h"
#include "kube/pod.h"

namespace muster::kube {

// Of a key SPACE/NAME.
[[nodiscard]] inline std::string name_in(const std::string& key) { return key.substr(key.find('/') + 1); }

// The cluster as its API server has told of it. Keys are as a Reflector gives them.
class Mirror {
 public:
  using Uids = std::set<std::string>;

  // What has changed since it was last taken.
  struct News {
    Uids pods;
    std::set<std::string> nodes;
    std::set<std::string> occupancy;  // The nodes on which pods have.
    std::set<std::string> gangs;      // Whose members have,
    std::set<std::string> groups;     // and whose objects have.
    std::set<std::string> budgets;    // By namespace.
    std::set<std::string> claims;
    bool storage = false;  // Any claim, volume or class.
    bool namespaces = false;
  };

  void put_pod(PodInfo pod);
  // A pod that is `wanted` keeps its last state, until `forget_if_gone`.
  void drop_pod(const std::string& uid, bool is_wanted);
  void forget_if_gone(const std::string& uid);
  // Its binding is under way, so its room counts as taken. An empty name undoes that.
  void assume(const std::string& uid, const std::string& node);

  // Null if there is none.
  [[nodiscard]] const PodInfo* find_pod(const std::string& uid) const;
  [[nodiscard]] const std::unordered_map<std::string, PodInfo>& pods() const { return pods_; }
  // Those that hold room there, or are assumed to.
  [[nodiscard]] const Uids& pods_on(const std::string& node) const;
  [[nodiscard]] const Uids& pods_of(const std::string& gang) const;
  // With their namespaces looked up.
  [[nodiscard]] std::vector<Tie> ties_of(const PodInfo& pod) const;

  std::map<std::string, NodeInfo> nodes;
  std::map<std::string, GroupInfo> groups;  // By the gang's key.
  std::map<std::string, Labels> namespaces;
  std::map<std::string, DisruptionBudget> budgets;
  std::map<std::string, ClaimInfo> claims;
  std::map<std::string, VolumeInfo> volumes;
  std::map<std::string, StorageClass> storage_classes;
  News news;

 private:
  using Index = std::unordered_map<std::string, Uids>;
  void file(const PodInfo& pod, bool is_there);

  std::unordered_map<std::string, PodInfo> pods_;
  std::unordered_map<std::string, std::string> assumed_;
  Index on_node_;
  Index of_gang_;
};

// Null if there is none.
template <class Map>
[[nodiscard]] auto* find_in(Map& map, const typename Map::key_type& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : &found->second;
}

}  // namespace muster::kube
