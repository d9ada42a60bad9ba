#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "model/limits.h"
#include "model/resources.h"
#include "model/time.h"
#include "sched/few.h"

namespace muster::sched {

// When a job without a time limit ends. No limit, however short, is known to end before it.
inline constexpr Instant kSomeDay = Instant::max();
inline constexpr Duration kForever = Duration::max();

[[nodiscard]] constexpr Instant later(Instant from, Duration length) {
  return from == kSomeDay || length == kForever ? kSomeDay : from + length;
}

// What a node has, or a task takes there: GPUs, CPUs, memory, and then the site's named resources.
struct Amounts {
  static constexpr std::size_t kFirstNamed = 3;
  std::array<std::int64_t, kFirstNamed + limits::kResourceSlots> of{};

  [[nodiscard]] static constexpr Amounts from(const Resources& basic) {
    return {.of = {basic.gpus.count, basic.cpus.count, basic.memory.count}};
  }
  [[nodiscard]] constexpr Resources basic() const {
    return {.gpus = {of[0]}, .cpus = {of[1]}, .memory = {of[2]}};
  }

  // A shortage of something that is not needed is no obstacle.
  [[nodiscard]] constexpr bool covers(const Amounts& need) const {
    for (std::size_t at = 0; at < of.size(); ++at) {
      if (need.of[at] > 0 && of[at] < need.of[at]) return false;
    }
    return true;
  }
  constexpr Amounts& operator+=(const Amounts& other) {
    for (std::size_t at = 0; at < of.size(); ++at) of[at] += other.of[at];
    return *this;
  }
  constexpr Amounts& operator-=(const Amounts& other) {
    for (std::size_t at = 0; at < of.size(); ++at) of[at] -= other.of[at];
    return *this;
  }
  friend constexpr auto operator<=>(const Amounts&, const Amounts&) = default;
};

// Something that a quota can name. Those after these four are GPU models and named resources.
enum class Dimension : std::uint32_t { kGpus, kCpus, kMemory, kJobs };  // NOLINT(performance-enum-size)

// Numbers the dimensions as they are met.
class Dimensions {
 public:
  Dimensions() {
    for (const char* name : {"gpus", "cpus", "memory", "jobs"}) number(name);
  }

  Dimension number(const std::string& name) {
    const auto [entry, added] = numbers_.try_emplace(name, static_cast<Dimension>(names_.size()));
    if (added) names_.push_back(name);
    return entry->second;
  }
  [[nodiscard]] std::size_t size() const { return names_.size(); }
  [[nodiscard]] const std::string& name(Dimension dimension) const {
    return names_[std::to_underlying(dimension)];
  }

 private:
  std::map<std::string, Dimension> numbers_;
  std::vector<std::string> names_;
};

// Amounts by dimension, in the units of Quantity: what a job counts for, or what a quota allows.
class Charge {
 public:
  struct Item {
    Dimension dimension{};
    std::int64_t count = 0;
  };

  [[nodiscard]] const Item* find(Dimension dimension) const {
    for (const Item& item : items_) {
      if (item.dimension == dimension) return &item;
    }
    return nullptr;
  }
  [[nodiscard]] std::int64_t operator[](Dimension dimension) const {
    const Item* item = find(dimension);
    return item == nullptr ? 0 : item->count;
  }
  void add(Dimension dimension, std::int64_t count) {
    if (const Item* item = find(dimension)) {
      items_[item - items_.data()].count += count;
    } else {
      items_.push_back({.dimension = dimension, .count = count});
    }
  }
  void add(const Charge& other, std::int64_t times = 1) {
    for (const Item& item : other) add(item.dimension, item.count * times);
  }

  [[nodiscard]] bool empty() const { return items_.empty(); }
  [[nodiscard]] const Item* begin() const { return items_.begin(); }
  [[nodiscard]] const Item* end() const { return items_.end(); }

 private:
  Few<Item, 5> items_;  // The first four dimensions, and a model.
};

}  // namespace muster::sched
