#include "agent/pinning.h"

#include <algorithm>
#include <deque>
#include <map>

namespace muster::agent {

std::vector<int> choose_cpus(std::span<const Cpu> all, const std::set<int>& taken, MilliCpus amount,
                             std::span<const int> homes) {
  std::vector<int> chosen;
  if (!owns_its_cpus(amount)) {
    for (const Cpu& cpu : all) {
      if (std::ranges::count(homes, cpu.numa_node) > 0) chosen.push_back(cpu.id);
    }
    return kOneCpu * std::ssize(chosen) >= amount ? chosen : std::vector<int>();
  }

  std::map<int, std::deque<int>> free;
  for (const Cpu& cpu : all) {
    if (!taken.contains(cpu.id)) free[cpu.numa_node].push_back(cpu.id);
  }
  const std::int64_t wanted = amount.count / kOneCpu.count;
  const auto take = [&](std::deque<int>& from, std::int64_t count) {
    for (; count > 0 && !from.empty() && std::ssize(chosen) < wanted; --count, from.pop_front())
      chosen.push_back(from.front());
  };
  for (const int home : homes) take(free[home], wanted / std::ssize(homes));
  for (const int home : homes) take(free[home], wanted);
  while (std::ssize(chosen) < wanted) {
    const std::int64_t rest = wanted - std::ssize(chosen);
    const auto source = std::ranges::min_element(free, {}, [&](const auto& node) {
      const std::int64_t has = std::ssize(node.second);
      return has >= rest ? std::pair(false, has) : std::pair(true, -has);
    });
    if (source == free.end() || source->second.empty()) return {};
    take(source->second, rest);
  }
  std::ranges::sort(chosen);
  return chosen;
}

}  // namespace muster::agent
