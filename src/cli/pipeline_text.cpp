#include "cli/pipeline_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "cli/table.h"
#include "cli/terminal.h"
#include "model/text.h"
#include "os/clock.h"

namespace muster::cli {
namespace {

// The jobs of one name.
struct Stage {
  std::string name;
  std::map<std::string, int> states;
  std::set<std::string> conditions;
  std::set<int> followers;
};

std::string state_of(const api::PipelineNode& job) {
  return job.skipped ? "skipped" : std::string(format::name_of(job.state));
}

std::vector<Stage> stages_of(const api::Pipeline& pipeline) {
  std::vector<Stage> stages;
  std::map<std::string, int> positions;
  for (const api::PipelineNode& job : pipeline.jobs) {
    const auto [entry, is_new] = positions.emplace(job.name, stages.size());
    if (is_new) stages.push_back({.name = job.name});
    ++stages[entry->second].states[state_of(job)];
    for (const auto& [list, condition] : {std::pair(&job.after, ""),
                                          {&job.after_failure, "if {} fails"},
                                          {&job.after_any, "however {} ends"}}) {
      for (const int other : *list) {
        const std::string& name = pipeline.jobs.at(other).name;
        stages[positions.at(name)].followers.insert(entry->second);
        if (list != &job.after)
          stages[entry->second].conditions.insert(fmt::format(fmt::runtime(condition), name));
      }
    }
  }
  return stages;
}

// Each lane leads down to the stage whose position it holds.
class Lanes {
 public:
  static constexpr int kFree = -1;

  // The stage's own row comes last, after one in which lanes meet, if any do.
  std::vector<std::string> arrive_at(int stage) {
    const std::vector<int> before = lanes_;
    const auto first = std::ranges::find(lanes_, stage);
    column_ = first == lanes_.end() ? free_lane() : first - lanes_.begin();
    std::set<std::size_t> meeting;
    for (std::size_t at = column_ + 1; at < lanes_.size(); ++at) {
      if (lanes_[at] != stage) continue;
      meeting.insert(at);
      lanes_[at] = kFree;
    }
    std::vector<std::string> rows;
    if (!meeting.empty()) rows.push_back(junction(before, meeting));
    std::string& row = rows.emplace_back();
    for (std::size_t at = 0; at < lanes_.size(); ++at) {
      const char* passing = lanes_[at] == kFree ? "  " : "│ ";
      row += at == column_ ? "● " : passing;
    }
    return rows;
  }

  // A row in which lanes part, if any do.
  std::optional<std::string> leave_for(const std::set<int>& followers) {
    const std::vector<int> before = with_own_lane();
    lanes_[column_] = followers.empty() ? kFree : *followers.begin();
    std::set<std::size_t> parting;
    for (const int follower : followers) {
      if (follower != *followers.begin()) lanes_[*parting.insert(free_lane()).first] = follower;
    }
    return parting.empty() ? std::nullopt : std::optional(junction(before, parting));
  }

 private:
  [[nodiscard]] std::vector<int> with_own_lane() const {
    std::vector<int> lanes = lanes_;
    lanes[column_] = 0;
    return lanes;
  }

  std::size_t free_lane() {
    const auto lane = static_cast<std::size_t>(std::ranges::find(lanes_, kFree) - lanes_.begin());
    lanes_.resize(std::max(lanes_.size(), lane + 1), kFree);
    return lane;
  }

  [[nodiscard]] std::string junction(std::vector<int> above, std::set<std::size_t> joined) const {
    // By whether a line goes up, down, left and right, from the lowest bit.
    constexpr std::array kGlyphs{" ", "│", "│", "│", "─", "╯", "╮", "┤",
                                 "─", "╰", "╭", "├", "─", "┴", "┬", "┼"};
    above.resize(lanes_.size(), kFree);
    joined.insert(column_);
    std::string row;
    for (std::size_t at = 0; at < lanes_.size(); ++at) {
      const bool goes_left = at > *joined.begin() && at <= *joined.rbegin();
      const bool goes_right = at >= *joined.begin() && at < *joined.rbegin();
      const unsigned upright = (above[at] != kFree ? 1U : 0U) | (lanes_[at] != kFree ? 2U : 0U);
      const unsigned level = (goes_left ? 4U : 0U) | (goes_right ? 8U : 0U);
      // One that is only crossed is drawn unbroken.
      row += kGlyphs.at(upright != 0 && !joined.contains(at) ? upright : upright | level);
      row += goes_right ? "─" : " ";
    }
    return row;
  }

  std::vector<int> lanes_;
  std::size_t column_ = 0;
};

std::string summary_of(const Stage& stage) {
  const bool is_one_job = stage.states.size() == 1 && stage.states.begin()->second == 1;
  std::vector<std::string> parts;
  parts.reserve(stage.states.size());
  for (const auto& [state, count] : stage.states)
    parts.push_back(is_one_job ? state : fmt::format("{} {}", count, state));
  const std::vector conditions(stage.conditions.begin(), stage.conditions.end());
  return joined(parts, ", ") + (conditions.empty() ? "" : fmt::format("  ({})", joined(conditions, "; ")));
}

std::string progress_of(const api::Pipeline& pipeline) {
  return fmt::format("{} of {} completed{}", pipeline.completed, pipeline.size,
                     pipeline.failed > 0 ? fmt::format(", {} failed", pipeline.failed) : "");
}

}  // namespace

std::string graph_text(const api::Pipeline& pipeline) {
  const std::vector<Stage> stages = stages_of(pipeline);
  std::vector<std::pair<std::string, const Stage*>> rows;
  Lanes lanes;
  std::size_t longest_name = 0;
  for (int position = 0; const Stage& stage : stages) {
    for (std::string& row : lanes.arrive_at(position++)) rows.emplace_back(std::move(row), nullptr);
    rows.back().second = &stage;
    if (std::optional<std::string> row = lanes.leave_for(stage.followers))
      rows.emplace_back(std::move(*row), nullptr);
    longest_name = std::max(longest_name, stage.name.size());
  }

  std::string text;
  for (auto& [row, stage] : rows) {
    if (stage != nullptr)
      row += fmt::format("{:{}}{:{}}  {}", "",
                         width_of(rows.back().first) - std::min(width_of(row), width_of(rows.back().first)),
                         stage->name, longest_name, summary_of(*stage));
    text += "  " + row.substr(0, row.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

std::string pipeline_details(const api::Pipeline& pipeline, std::optional<std::size_t> width) {
  constexpr int kAllListed = 50;  // Beyond that, only those that may need a look.
  Details details;
  details.add("State", fmt::format("{}: {}", format::name_of(pipeline.state), progress_of(pipeline)))
      .add("User", pipeline.user)
      .add("Schedule", pipeline.schedule)
      .add("Submitted", os::local_time(pipeline.submit))
      .add("Ended", pipeline.end ? os::local_time(*pipeline.end) : "");
  Table jobs({{.title = "  JOB", .right = true},
              {.title = "NAME", .cut_to = 24},
              {.title = "STATE"},
              {.title = "RUNS", .right = true},
              {.title = "WHY", .cut_to = 30}});
  for (const api::PipelineNode& job : pipeline.jobs) {
    if (pipeline.size > kAllListed && job.state == JobState::kCompleted) continue;
    jobs.add({to_text(job.job), job.label, state_of(job), job.runs > 1 ? std::to_string(job.runs) : "",
              job.remark});
  }
  return fmt::format("Pipeline {}: {}\n{}\n{}\n{}", to_text(pipeline.id), pipeline.name, details.text(),
                     graph_text(pipeline), jobs.render(width));
}

std::string pipelines_table(std::span<const api::Pipeline> pipelines, std::optional<std::size_t> width) {
  Table table({{.title = "PIPELINE", .right = true},
               {.title = "NAME", .cut_to = 10},
               {.title = "USER", .cut_to = 8},
               {.title = "STATE"},
               {.title = "SUBMITTED", .dropped_at = 1},
               {.title = "JOBS"}});
  for (const api::Pipeline& each : pipelines)
    table.add({to_text(each.id), each.name, each.user, std::string(format::name_of(each.state)),
               os::local_time(each.submit), progress_of(each)});
  return table.render(width);
}

std::string schedules_table(std::span<const api::Schedule> schedules, std::optional<std::size_t> width) {
  Table table({{.title = "SCHEDULE"},
               {.title = "USER", .cut_to = 8},
               {.title = "CRON"},
               {.title = "ZONE", .dropped_at = 1},
               {.title = "NEXT, IN YOUR TIME"},
               {.title = "LAST RUN", .right = true},
               {.title = "REMARK", .cut_to = 24}});
  for (const api::Schedule& each : schedules)
    table.add({each.name, each.user, each.timing.cron, each.timing.time_zone,
               each.next ? os::local_time(*each.next) : "paused",
               each.last_run ? to_text(*each.last_run) : "", each.remark});
  return table.render(width);
}

}  // namespace muster::cli
