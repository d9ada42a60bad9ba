#pragma once

#include <boost/container/small_vector.hpp>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/node.h"

namespace muster::sched {

// The tree of domains: racks, blocks, or whatever the site calls its levels. A domain is known by its whole
// path, so racks of one name in two blocks are two racks. A node that lacks a level's label is its own domain
// there.
class Topology {
 public:
  static constexpr int kRoot = 0;

  struct Domain {
    int parent = kRoot;
    int level = -1;
    std::string name;  // Of a node, if it is not `labelled`.
    bool labelled = true;
    std::vector<int> nodes;
  };
  // A domain for each level, the widest first.
  using Place = boost::container::small_vector<int, 4>;

  // Without levels it has one, that of NVLink, which counts from when a node has its label.
  explicit Topology(std::vector<std::string> levels);

  // O(levels × log domains).
  [[nodiscard]] Place place_of(const std::string& node, const Labels& labels);
  // O(the nodes of the domains that it leaves).
  void move(int node, const Place& from, const Place& to);

  // None while there is nothing to go by.
  [[nodiscard]] const std::vector<std::string>& levels() const;
  // Even then, so that the answer never changes.
  [[nodiscard]] std::optional<int> level_named(const std::string& name) const;
  [[nodiscard]] const Domain& operator[](int domain) const { return domains_[domain]; }
  [[nodiscard]] std::size_t size() const { return domains_.size(); }
  // The most nodes that a domain of that level has had.
  [[nodiscard]] int largest(int level) const { return largest_[level]; }

 private:
  std::vector<std::string> levels_;
  bool in_use_;
  std::vector<Domain> domains_{{}};
  std::map<std::tuple<int, bool, std::string>, int> numbers_;
  std::vector<int> largest_;
};

}  // namespace muster::sched
