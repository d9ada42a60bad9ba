#include "model/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <limits>
#include <numeric>
#include <utility>
#include <vector>

namespace muster {
namespace {

constexpr std::string_view kSizeUnits = "BKMGTP";
constexpr std::array<std::pair<Duration, std::string_view>, 5> kTimeUnits{
    {{24h, "d"}, {1h, "h"}, {1min, "m"}, {1s, "s"}, {1ms, "ms"}}};

// Typing mistakes between two words: insertions, deletions, replacements and swaps of neighbours.
std::size_t typos(std::string_view a, std::string_view b) {
  const auto same = [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); };
  std::vector<std::vector<std::size_t>> cost(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  std::iota(cost[0].begin(), cost[0].end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    cost[i][0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replace = cost[i - 1][j - 1] + (same(a[i - 1], b[j - 1]) ? 0 : 1);
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, replace});
      if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1])) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost[a.size()][b.size()];
}

}  // namespace

std::string to_text(Duration duration) {
  std::string text;
  for (const auto& [length, suffix] : kTimeUnits) {
    if (duration >= length) text += fmt::format("{}{}", duration / length, suffix);
    duration %= length;
  }
  return text.empty() ? "0s" : text;
}

std::string to_text(Bytes size) {
  std::size_t unit = 0;
  for (; size.count != 0 && size.count % 1024 == 0 && unit + 1 < kSizeUnits.size(); ++unit) {
    size = size / 1024;
  }
  return fmt::format("{}{}", size.count, kSizeUnits[unit]);
}

std::string to_text(MilliCpus cpus) {
  return fmt::format("{}", static_cast<double>(cpus.count) / static_cast<double>(kOneCpu.count));
}

std::string to_text(MilliGpus gpus) { return to_text(MilliCpus{gpus.count}); }

std::string gpus_text(MilliGpus gpus) { return amount_of("gpus", {gpus.count}); }

std::string to_text(Quantity quantity) {
  return quantity.is_size ? to_text(Bytes{quantity.count}) : to_text(MilliCpus{quantity.count});
}

std::string amount_of(std::string_view resource, Quantity quantity) {
  if (quantity.is_size && quantity.count == 0) return fmt::format("no {}", resource);
  if (quantity.is_size) return fmt::format("{} of {}", rounded(Bytes{quantity.count}), resource);
  const std::string_view plural = quantity.count == Quantity::kOne ? "" : "s";
  if (resource == "cpus") return fmt::format("{} CPU{}", to_text(quantity), plural);
  if (resource == "gpus") return fmt::format("{} GPU{}", to_text(quantity), plural);
  if (resource == "jobs") return fmt::format("{} running job{}", to_text(quantity), plural);
  if (resource.starts_with("gpus."))
    return fmt::format("{} {} GPU{}", to_text(quantity), resource.substr(5), plural);
  return fmt::format("{} {}", to_text(quantity), resource);
}

std::string rounded(Duration duration) {
  // Keep the two largest units.
  for (std::size_t unit = 0; unit + 2 < kTimeUnits.size(); ++unit) {
    if (duration >= kTimeUnits[unit].first) return to_text(duration - duration % kTimeUnits[unit + 1].first);
  }
  return to_text(duration >= 1s ? duration - duration % 1s : duration);
}

std::string rounded(Bytes size) {
  auto amount = static_cast<double>(size.count);
  std::size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kSizeUnits.size(); ++unit) amount /= 1024;
  std::string text = fmt::format("{:.1f}", amount);
  if (text.ends_with(".0")) text.resize(text.size() - 2);
  return text + kSizeUnits[unit];
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string joined(std::span<const std::string> parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (&part != parts.data()) text += separator;
    text += part;
  }
  return text;
}

std::string listed(std::span<const std::string> parts, std::size_t most) {
  if (parts.size() <= 1) return joined(parts, "");
  if (parts.size() > most) {
    return fmt::format("{} and {} more", joined(parts.first(most), ", "), parts.size() - most);
  }
  return fmt::format("{} and {}", joined(parts.first(parts.size() - 1), ", "), parts.back());
}

std::string in_quotes(std::string_view text) {
  constexpr std::size_t kMost = 120;
  return fmt::format("'{}{}'", text.substr(0, kMost), text.size() > kMost ? "..." : "");
}

std::string suggest(std::string_view word, std::span<const std::string> candidates) {
  if (candidates.empty()) return "there are none";
  word = word.substr(0, 64);
  std::string_view nearest;
  std::size_t least = std::numeric_limits<std::size_t>::max();
  for (const std::string& candidate : candidates) {
    // `mem` for `memory` and `time_limit` for `time` are near misses, however many letters differ: they count
    // as a mistake and a half.
    const bool stem = word.size() >= 3 && (candidate.starts_with(word) || word.starts_with(candidate));
    const std::size_t mistakes = typos(word, candidate);
    const std::size_t distance = stem ? std::min<std::size_t>(2 * mistakes, 3) : 2 * mistakes;
    if (distance < least) {
      least = distance;
      nearest = candidate;
    }
  }
  if (least <= 2 * std::max<std::size_t>(2, word.size() / 3))
    return fmt::format("did you mean '{}'?", nearest);
  if (candidates.size() == 1) return fmt::format("there is only '{}'", nearest);
  return fmt::format("the nearest is '{}', out of {}", nearest, listed(candidates, 32));
}

bool is_identifier(std::string_view text) {
  const auto is_plain = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  return !text.empty() && text.size() <= 64 && std::isdigit(static_cast<unsigned char>(text.front())) == 0 &&
         std::ranges::all_of(text, is_plain);
}

std::string as_variable(std::string name) {
  for (char& letter : name) {
    const auto code = static_cast<unsigned char>(letter);
    letter = std::isalnum(code) != 0 ? static_cast<char>(std::toupper(code)) : '_';
  }
  return name;
}

}  // namespace muster
