#include "mix.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "format/records.h"

namespace muster {
namespace {

std::string seconds_of(Duration length) {
  return fmt::format("{}.{:03}", length / 1s, (length % 1s).count());
}

void add_own_words(JobSpec& spec, const std::string& number, const std::string& seconds) {
  spec.name = "sweep-" + number;
  spec.groups[0].command = {{"sleep", seconds, "--seed=" + number}};
}

std::string json_of(const JobSpec& spec) { return format::to_json(spec, format::JsonWriter::Style::kExact); }

}  // namespace

Mix::Mix(int kinds_of_a_team) : kinds_of_a_team_(kinds_of_a_team) {
  for (int kind = 0; kind < kTeams * kinds_of_a_team; ++kind)
    kinds_.push_back(new_kind(kind / kinds_of_a_team));
}

std::string Mix::config_for(std::int64_t nodes) {
  const std::int64_t guaranteed = nodes * 8 / 2 / kTeams;
  const auto queue = [&](int depth, const std::string& name, int teams) {
    return fmt::format("{0:{1}}- name: {2}\n{0:{1}}  guarantee: {{gpus: {3}}}\n{0:{1}}  ", "", depth * 2,
                       name, guaranteed * teams);
  };
  std::string text = "topology: [block, rack]\nqueues:\n";
  for (int team = 0; team < kTeams; ++team) {
    if (team % 100 == 0) text += queue(0, fmt::format("d{}", team / 100), 100) + "queues:\n";
    if (team % 10 == 0) text += queue(1, fmt::format("g{}", team / 10), 10) + "queues:\n";
    text += queue(2, fmt::format("t{}", team), 1) +
            fmt::format("weight: {}\n      priority_preemption: true\n", 1 + (team % 3));
  }
  return text;
}

JobSpec Mix::new_kind(int team) {
  constexpr std::array kGpus{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 4, 4, 4, 8, 8, 8, 16};
  constexpr std::array kShares{100, 250, 250, 500, 500, 750};
  constexpr std::array<Duration, 5> kLimits{30min, 1h, 4h, 8h, 24h};
  const std::int64_t gpus = below(100) == 0 ? 32 << below(4) : kGpus.at(below(kGpus.size()));
  TaskGroup group{.gpus = kOneGpu * gpus};
  if (gpus == 1 && below(5) < 2) group.gpus = {kShares.at(below(kShares.size()))};
  if (below(2) == 0) group.cpus = MilliCpus{std::min(group.gpus, kOneGpu * 8).count * (4 << below(2))};
  if (gpus > 8 && below(3) == 0) group.placing.within = gpus > 32 ? "block" : "rack";

  JobSpec spec{.queue = fmt::format("t{}", team), .priority = below(20) == 0 ? 1 : 0, .groups = {group}};
  if (below(3) > 0) spec.time = kLimits.at(below(kLimits.size()));
  if (below(3) == 0) spec.checkpoint = 30min;
  return spec;
}

Mix::Draw Mix::next(Duration length) {
  const auto team = static_cast<int>(below(kTeams));
  JobSpec spec = kinds_.empty() ? new_kind(team)
                                : kinds_[(std::int64_t{team} * kinds_of_a_team_) + below(kinds_of_a_team_)];
  add_own_words(spec, std::to_string(++drawn_), seconds_of(length));
  return {.team = team, .spec = std::move(spec)};
}

// Filling a pattern in takes less from the server, whose cores this shares.
std::string Mix::next_as_json(Duration length) {
  if (kinds_.empty()) return json_of(next(length).spec);
  while (patterns_.size() < kinds_.size()) {
    JobSpec spec = kinds_[patterns_.size()];
    add_own_words(spec, "#", "@");
    patterns_.push_back(json_of(spec));
  }
  const std::int64_t team = below(kTeams);
  std::string json = patterns_[(team * kinds_of_a_team_) + below(kinds_of_a_team_)];
  json.replace(json.find('@'), 1, seconds_of(length));
  const std::string number = std::to_string(++drawn_);
  for (std::size_t at = json.find('#'); at != std::string::npos; at = json.find('#', at))
    json.replace(at, 1, number);
  return json;
}

}  // namespace muster
