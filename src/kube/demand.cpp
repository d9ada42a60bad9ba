#include "kube/demand.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "format/units.h"
#include "model/limits.h"
#include "model/pods.h"

namespace muster::kube {
namespace {

__extension__ using Wide = __int128;

constexpr std::int64_t kMost = limits::kSize.count;

struct Scale {
  int tens = 0;
  int twos = 0;
};

std::optional<Scale> scale_of(std::string_view suffix) {
  constexpr std::string_view kDecimal = "num kMGTPE";
  constexpr std::string_view kBinary = "KMGTPE";
  if (suffix.empty()) return Scale{};
  if (const std::size_t at = kDecimal.find(suffix[0]); suffix.size() == 1 && at != std::string_view::npos)
    return Scale{.tens = 3 * (static_cast<int>(at) - 3)};
  if (const std::size_t at = kBinary.find(suffix[0]); suffix.substr(1) == "i" && at != std::string_view::npos)
    return Scale{.twos = 10 * (static_cast<int>(at) + 1)};
  if (suffix[0] != 'e' && suffix[0] != 'E') return std::nullopt;
  const Result<std::int64_t> exponent =
      format::parse_integer(suffix.substr(suffix.substr(1).starts_with('+') ? 2 : 1), -1000, 1000);
  return exponent ? std::optional(Scale{.tens = static_cast<int>(*exponent)}) : std::nullopt;
}

bool is_a_size(std::string_view resource) {
  return resource == "ephemeral-storage" || resource.starts_with("hugepages-");
}

Demand requests_of(Json owner) { return demand_in(owner["resources"]["requests"]); }

template <class Combine>
Demand combined(const Demand& a, const Demand& b, Combine combine) {
  Demand result{.basic = {.gpus = {combine(a.basic.gpus.count, b.basic.gpus.count)},
                          .cpus = {combine(a.basic.cpus.count, b.basic.cpus.count)},
                          .memory = {combine(a.basic.memory.count, b.basic.memory.count)}},
                .named = a.named};
  for (const auto& [name, amount] : b.named)
    result.named.try_emplace(name, Quantity{.is_size = amount.is_size});
  for (auto& [name, amount] : result.named) {
    const auto other = b.named.find(name);
    amount.count = combine(amount.count, other == b.named.end() ? 0 : other->second.count);
  }
  std::erase_if(result.named, [](const auto& entry) { return entry.second.count == 0; });
  return result;
}

}  // namespace

void Demand::add(const Demand& other) {
  *this = combined(*this, other, [](std::int64_t a, std::int64_t b) { return std::min(a + b, kMost * 2); });
}

void Demand::raise_to(const Demand& other) {
  *this = combined(*this, other, [](std::int64_t a, std::int64_t b) { return std::max(a, b); });
}

Demand Demand::beyond(const Demand& other) const {
  return combined(*this, other,
                  [](std::int64_t a, std::int64_t b) { return std::max<std::int64_t>(a - b, 0); });
}

std::optional<std::int64_t> parse_amount(std::string_view text, std::int64_t parts) {
  constexpr Wide kEnoughDigits = 1'000'000'000'000'000;
  if (text.starts_with('+')) text.remove_prefix(1);
  const std::string_view number = text.substr(0, text.find_first_not_of("0123456789."));
  std::optional<Scale> scale = scale_of(text.substr(number.size()));
  if (!scale || number.empty() || number == "." || std::ranges::count(number, '.') > 1) return std::nullopt;

  Wide value = 0;
  bool is_inexact = false;
  for (bool is_fraction = false; const char digit : number) {
    if (digit == '.') {
      is_fraction = true;
    } else if (value < kEnoughDigits) {
      value = (value * 10) + (digit - '0');
      scale->tens -= is_fraction ? 1 : 0;
    } else {
      is_inexact |= digit != '0';
      scale->tens += is_fraction ? 0 : 1;
    }
  }
  value = ((value + (is_inexact ? 1 : 0)) * parts) << scale->twos;
  for (; scale->tens > 0 && value < kMost; --scale->tens) value *= 10;
  for (; scale->tens < 0 && value > 1; ++scale->tens) value = (value + 9) / 10;
  return static_cast<std::int64_t>(std::min<Wide>(value, kMost));
}

Demand demand_in(Json resources) {
  Demand demand;
  for (const Json each : resources.items()) {
    const std::string& name = each.key();
    // The API server has checked it. What still can't be read is too much for any node.
    const auto amount = [&](std::int64_t parts) { return parse_amount(each.text(), parts).value_or(kMost); };
    if (name == "cpu") {
      demand.basic.cpus = {amount(kOneCpu.count)};
    } else if (name == "memory") {
      demand.basic.memory = {amount(1)};
    } else if (name == kGpuResource) {
      demand.basic.gpus = {std::min(amount(1), limits::kJobGpus.count)};
    } else if (const std::int64_t count = amount(is_a_size(name) ? 1 : Quantity::kOne); count > 0) {
      demand.named[name] = {.count = count, .is_size = is_a_size(name)};
    }
  }
  return demand;
}

Demand effective_request(Json pod_spec) {
  Demand running;  // The sidecars so far, and in the end all that stays.
  Demand starting;
  for (const Json container : pod_spec["initContainers"].items()) {
    Demand with_sidecars = requests_of(container);
    with_sidecars.add(running);
    starting.raise_to(with_sidecars);
    if (container["restartPolicy"].text() == "Always") running = std::move(with_sidecars);
  }
  for (const Json container : pod_spec["containers"].items()) running.add(requests_of(container));
  if (!starting.empty()) running.raise_to(starting);

  // What the pod as a whole asks for stands instead.
  if (const Json own = pod_spec["resources"]["requests"]; own.is_there()) {
    const Demand whole = demand_in(own);
    if (own["cpu"].is_there()) running.basic.cpus = whole.basic.cpus;
    if (own["memory"].is_there()) running.basic.memory = whole.basic.memory;
    for (const auto& [name, amount] : whole.named) running.named[name] = amount;
  }
  if (pod_spec["overhead"].is_there()) running.add(demand_in(pod_spec["overhead"]));
  running.named[kPodsResource] = {.count = Quantity::kOne};
  return running;
}

}  // namespace muster::kube
