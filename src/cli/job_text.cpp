#include "cli/job_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "cli/table.h"
#include "cli/terminal.h"
#include "format/ranges.h"
#include "format/records.h"
#include "model/text.h"
#include "os/clock.h"
#include "os/log.h"

namespace muster::cli {
namespace {

std::string state_of(const api::Job& job) {
  const bool stopping = !job.attempts.empty() && job.attempts.back().stopping;
  return stopping ? "stopping" : std::string(format::name_of(job.state));
}

std::string nodes_of(const api::Attempt& attempt) {
  std::vector<std::string> names;
  names.reserve(attempt.tasks.size());
  for (const api::Task& task : attempt.tasks) names.push_back(task.node);
  return format::host_list_text(format::each_once(std::move(names)));
}

std::string progress_of(const api::ArrayCounts& array) {
  std::vector<std::string> parts;
  for (const auto& [count, state] : {std::pair(array.pending, "pending"),
                                     {array.running, "running"},
                                     {array.completed, "completed"},
                                     {array.failed, "failed"},
                                     {array.cancelled, "cancelled"}}) {
    if (count > 0) parts.push_back(fmt::format("{} {}", count, state));
  }
  return fmt::format("array of {}: {}", array.size, joined(parts, ", "));
}

std::string span_text(Instant from, Instant to) { return rounded(std::max<Duration>(to - from, 0s)); }

// How long it has waited, or how long its last attempt has run.
std::string time_of(const api::Job& job, Instant now) {
  if (job.state == JobState::kPending) return span_text(job.submit, now);
  if (!job.start) return "";
  return span_text(job.attempts.empty() ? *job.start : job.attempts.back().start, job.end.value_or(now));
}

std::string shell_word(const std::string& word) {
  if (!word.empty() && word.find_first_of(" \t\n'\"\\$`;&|<>()*?[]{}#~!") == std::string::npos) return word;
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

void add_spec(Details& details, const JobSpec& spec) {
  for (const TaskGroup& group : spec.groups) {
    std::vector<std::string> words(group.command.words.size());
    std::ranges::transform(group.command.words, words.begin(), shell_word);
    const std::string what =
        words.empty() ? "a script of " + counted(std::ssize(group.script), "byte") : joined(words, " ");
    if (!words.empty() || !group.script.empty() || spec.runs_on != RunsOn::kAll)
      details.add("Command", group.name.empty() ? what : fmt::format("{}: {}", group.name, what));
    details.add("Nodes", joined(conditions_of(group.placing), ", "));
  }
  std::vector<std::string> after(spec.after.size());
  std::ranges::transform(spec.after, after.begin(), [](const JobRef& ref) { return to_text(ref); });
  details.add("Directory", spec.directory)
      .add("Output", spec.output)
      .add("Errors", spec.error)
      .add("After", listed(after));
  std::vector<std::string> mounts;
  mounts.reserve(spec.container.mounts.size());
  for (const Mount& mount : spec.container.mounts) mounts.push_back(to_text(mount));
  const std::set<std::string> secrets = spec.secret_names();
  details.add("Image", spec.container.image).add("Mounts", joined(mounts, ", "));
  details.add("Secrets", joined(std::vector(secrets.begin(), secrets.end()), ", "));
  for (const auto& [name, source] : spec.staging.inputs)
    details.add("Input", fmt::format("{} from {}", name, source));
  for (const auto& [name, place] : spec.staging.outputs)
    details.add("Output", fmt::format("{} to {}", name, place));
  details.add("Code", spec.staging.code);
  if (spec.is_elastic())
    details.add("Elastic", fmt::format("from {} to {}", *spec.groups[0].min_nodes,
                                       counted(spec.groups[0].nodes.value_or(1), "node")));
  details.add("Node set", spec.node_set);
  if (spec.near) details.add("Near", "job " + to_text(*spec.near));
  if (spec.apart_from) details.add("Apart from", "job " + to_text(*spec.apart_from));
  if (spec.checkpoint) details.add("Checkpoint", "every " + to_text(*spec.checkpoint));
  if (spec.max_silence) details.add("Max silence", to_text(*spec.max_silence));
  if (spec.max_idle) details.add("Max idle", to_text(*spec.max_idle));
  if (spec.optimize != Optimize::kNone) details.add("Optimize", format::name_of(spec.optimize));
  if (spec.spot) details.add("Spot", "allowed");
  if (!spec.is_preemptible()) details.add("Preemptible", "no");
  if (spec.retries > 0) details.add("Retries", fmt::format("up to {}", spec.retries));
}

std::string size_of(const api::Job& job) {
  if (job.nodes == 1 && (job.gpu_memory || !job.mig.empty())) return gpus_of(job) + " of one GPU";
  return job.gpus == MilliGpus{0} ? "no GPUs" : gpus_text(job.gpus);
}

std::string cards_of(const api::Task& task) {
  std::vector<std::string> indices;
  for (const int index : task.gpus.indices()) indices.push_back(std::to_string(index));
  if (!task.gpu_share) return joined(indices, ",");
  return fmt::format("{} of {}{}", to_text(*task.gpu_share), joined(indices, ","),
                     task.mig_start ? fmt::format(", from slice {}", *task.mig_start) : "");
}

// "1 block, 3 racks (2 could hold it)".
std::string tightness_of(const api::Attempt& attempt) {
  std::vector<std::string> parts;
  bool is_tightest = true;
  for (const Extent& extent : attempt.extent) {
    parts.push_back(counted(extent.domains, extent.level == kFabricLabel ? "NVLink domain" : extent.level));
    if (extent.domains <= extent.fewest) continue;
    parts.back() += fmt::format(" ({} could hold it)", extent.fewest);
    is_tightest = false;
  }
  return parts.empty() ? "" : joined(parts, ", ") + (is_tightest ? ": as tight as can be" : "");
}

std::string result_of(const api::Task& task) {
  if (!task.end) return "running";
  return task.message.empty() ? "exited with code 0" : task.message;
}

std::string blame_of(const api::Attempt& attempt) {
  if (!attempt.blame) return "";
  const api::Blame& blame = *attempt.blame;
  return fmt::format("the {}. Rank {} failed first, on {}{}: {}",
                     blame.culprit == api::Culprit::kHardware ? "hardware" : "program", blame.rank,
                     blame.node, blame.gpu ? fmt::format(", GPU {}", *blame.gpu) : "", blame.text);
}

std::string last_lines_of(const api::Attempt& attempt) {
  if (!attempt.blame || !attempt.blame->last_lines) return "";
  std::string text = fmt::format("  The last lines of rank {}:\n", attempt.blame->rank);
  for (const auto line : std::views::split(*attempt.blame->last_lines, '\n')) {
    if (!line.empty())
      text += fmt::format("  | {}\n", os::printable(std::string_view(line.begin(), line.end())));
  }
  return text;
}

std::string stall_of(const api::Attempt& attempt, Instant now) {
  return attempt.stall ? attempt.stall->text(attempt.end.value_or(now)) : "";
}

std::string goodput_text(const Goodput& goodput) {
  if (goodput.total() == 0) return "";
  const auto gpu_time = [](std::int64_t seconds) {
    return seconds < 36'000 ? rounded(1s * seconds) : fmt::format("{}h", seconds / 3600);
  };
  std::vector<std::string> losses;
  losses.reserve(goodput.lost.size());
  for (const auto& [culprit, seconds] : goodput.lost)
    losses.push_back(fmt::format("{} to {}", gpu_time(seconds), culprit));
  return fmt::format("{}{}% of {} of GPU time was kept{}{}", goodput.is_estimate ? "about " : "",
                     goodput.kept * 100 / goodput.total(), gpu_time(goodput.total()),
                     losses.empty() ? "" : "; lost ", listed(losses));
}

const char* label_of(const Displacement& displaced) {
  if (displaced.nodes) return displaced.claim == Claim::kGrowth ? "Grown" : "Shrunk";
  return displaced.claim == Claim::kMove || displaced.claim == Claim::kHealth ? "Moved" : "Preempted";
}

std::string attempt_details(const api::Attempt& attempt, std::size_t number, Instant now) {
  Table tasks({{.title = "  RANK", .right = true},
               {.title = "POD", .cut_to = 16},
               {.title = "NODE"},
               {.title = "GROUP", .cut_to = 8},
               {.title = "GPUS"},
               {.title = "CPUS", .right = true, .dropped_at = 1},
               {.title = "MEMORY", .right = true, .dropped_at = 2},
               {.title = "PEAK", .right = true},
               {.title = "RESULT", .cut_to = 24}});
  for (const api::Task& task : attempt.tasks) {
    tasks.add({std::to_string(task.rank), task.pod, task.node, task.group, cards_of(task), to_text(task.cpus),
               rounded(Bytes{task.memory_bytes}),
               task.peak_memory_bytes ? rounded(Bytes{*task.peak_memory_bytes}) : "", result_of(task)});
  }
  const std::string length = span_text(attempt.start, attempt.end.value_or(now));
  const Displacement displaced = attempt.displaced.value_or(Displacement{});
  std::vector<std::string> ports(attempt.ports.size());
  std::ranges::transform(attempt.ports, ports.begin(), [](int port) { return std::to_string(port); });
  return fmt::format(
      "\nAttempt {}, from {}: {} {}\n{}{}{}", number, os::local_time(attempt.start),
      attempt.outcome ? fmt::format("{} after", format::name_of(*attempt.outcome)) : "running for", length,
      Details()
          .add("Spans", tightness_of(attempt))
          .add("Blame", blame_of(attempt))
          .add("Stalled", stall_of(attempt, now))
          .add(label_of(displaced), displaced.text)
          .add("Ports", joined(ports, ", "))
          .add("Last saved", attempt.saved ? os::local_time(*attempt.saved) : "")
          .text(),
      tasks.render(terminal_width()), last_lines_of(attempt));
}

}  // namespace

std::string gpus_of(const api::Job& job) {
  if (job.nodes == 1 && !job.mig.empty()) return job.mig;
  return job.nodes == 1 && job.gpu_memory ? rounded(*job.gpu_memory) : to_text(job.gpus);
}

std::string remark_on(const api::Job& job) {
  if (job.reason)
    return job.array ? fmt::format("array of {}: {}", job.array->size, job.reason->text) : job.reason->text;
  if (job.array) return progress_of(*job.array);
  if (job.ended() && !job.message.empty()) return job.message;
  if (job.attempts.empty()) return "";
  const std::string stall = job.ended() ? "" : stall_of(job.attempts.back(), os::now());
  return fmt::format("on {}{}{}", nodes_of(job.attempts.back()), stall.empty() ? "" : "; ", stall);
}

std::string jobs_table(std::span<const api::Job> jobs, Instant now, std::optional<std::size_t> width) {
  Table table({{.title = "JOB", .right = true},
               {.title = "NAME", .cut_to = 10},
               {.title = "USER", .cut_to = 8, .dropped_at = 3},
               {.title = "QUEUE", .cut_to = 8, .dropped_at = 1},
               {.title = "STATE"},
               {.title = "GPUS", .right = true},
               {.title = "NODES", .right = true, .dropped_at = 2},
               {.title = "TIME", .right = true, .dropped_at = 4},
               {.title = "WHERE OR WHY", .cut_to = 30}});
  for (const api::Job& job : jobs) {
    table.add({job.address(), job.name, job.user, job.queue, state_of(job), gpus_of(job),
               std::to_string(job.nodes), time_of(job, now), remark_on(job)});
  }
  return table.render(width);
}

std::string job_details(const api::Job& job, Instant now) {
  Details details;
  details.add("State",
              job.message.empty() ? state_of(job) : fmt::format("{}: {}", state_of(job), job.message));
  if (job.reason)
    details.add("Reason", fmt::format("{} ({})", job.reason->text, format::name_of(job.reason->code)));
  if (job.array)
    details.add("Elements", progress_of(*job.array)).add("Indices", format::array_text(job.array->indices));
  details.add("User", job.user).add("Queue", job.queue);
  details.add("Pipeline", job.pipeline ? to_text(*job.pipeline) : "").add("Service", job.service);
  details.add("Size", job.space.empty() ? fmt::format("{} on {}", size_of(job), counted(job.nodes, "node"))
                                        : fmt::format("{} in {}", size_of(job), counted(job.nodes, "pod")));
  if (job.priority != 0) details.add("Priority", std::to_string(job.priority));
  const std::string expected = job.expected_time ? fmt::format("; its owner's earlier jobs suggest about {}",
                                                               rounded(*job.expected_time))
                                                 : "";
  if (job.time || job.expected_time)
    details.add("Time limit", (job.time ? to_text(*job.time) : "none") + expected);
  if (job.deadline)
    details.add("Deadline",
                os::local_time(*job.deadline) + (job.end.value_or(now) > *job.deadline ? ", missed" : ""));
  if (const Deferral deferral = job.deferral.value_or(Deferral{}); deferral.then < deferral.at_once)
    details.add("Deferred", fmt::format("until {}, when a kWh is at {:.3g} instead of {:.3g}",
                                        os::local_time(deferral.until), deferral.then, deferral.at_once));
  if (job.spec) add_spec(details, *job.spec);
  details.add("Submitted", os::local_time(job.submit));
  if (job.start)
    details.add("Started",
                fmt::format("{}, after {}", os::local_time(*job.start), span_text(job.submit, *job.start)));
  if (job.end) details.add("Ended", os::local_time(*job.end));
  if (job.goodput) details.add("Goodput", goodput_text(*job.goodput));

  std::string text = fmt::format("Job {}: {}\n{}", job.address(), os::printable(job.name), details.text());
  for (std::size_t number = 1; const api::Attempt& attempt : job.attempts)
    text += attempt_details(attempt, number++, now);
  return text;
}

std::string fate_of(const api::Job& job) {
  const std::string_view state = job.state == JobState::kTimeout ? "timed out" : format::name_of(job.state);
  const std::string name = "job " + job.address();
  if (job.message.starts_with("cancelled by")) return fmt::format("{} was {}", name, job.message);
  return fmt::format("{} {}{}{}{}", name, job.state == JobState::kCancelled ? "was " : "", state,
                     job.message.empty() ? "" : ": ", job.message);
}

int exit_status_of(const api::Job& job) {
  if (job.state == JobState::kCompleted) return 0;
  if (job.state == JobState::kTimeout) return 124;
  if (job.signal) return 128 + std::to_underlying(*job.signal);
  return job.exit_code.value_or(0) == 0 ? 1 : *job.exit_code;
}

}  // namespace muster::cli
