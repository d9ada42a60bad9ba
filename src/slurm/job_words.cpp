#include "slurm/job_words.h"

#include <fmt/core.h>
#include <grp.h>

#include <algorithm>
#include <array>

#include "format/ranges.h"
#include "format/slurm_variables.h"
#include "format/units.h"
#include "model/output_path.h"
#include "model/text.h"
#include "os/clock.h"
#include "slurm/options.h"
#include "slurm/values.h"

namespace muster::slurm {
namespace {

enum class Word : std::uint8_t {
  kPending,
  kRunning,
  kCompleted,
  kFailed,
  kTimeout,
  kCancelled,
  kCompleting,
  kSuspended,
  kPreempted,
  kNodeFail,
  kOutOfMemory,
  kRequeued,
};

// By Word. The rest are states that a job here is never in, but that programs ask for.
constexpr auto kStates = std::to_array<StateName>(
    {{"PENDING", "PD"},      {"RUNNING", "R"},       {"COMPLETED", "CD"},      {"FAILED", "F"},
     {"TIMEOUT", "TO"},      {"CANCELLED", "CA"},    {"COMPLETING", "CG"},     {"SUSPENDED", "S"},
     {"PREEMPTED", "PR"},    {"NODE_FAIL", "NF"},    {"OUT_OF_MEMORY", "OOM"}, {"REQUEUED", "RQ"},
     {"BOOT_FAIL", "BF"},    {"CONFIGURING", "CF"},  {"DEADLINE", "DL"},       {"REQUEUE_FED", "RF"},
     {"REQUEUE_HOLD", "RH"}, {"RESIZING", "RS"},     {"RESV_DEL_HOLD", "RD"},  {"REVOKED", "RV"},
     {"SIGNALING", "SI"},    {"SPECIAL_EXIT", "SE"}, {"STAGE_OUT", "SO"},      {"STOPPED", "ST"}});

bool is(std::int64_t field, auto value) { return field == std::to_underlying(value); }

Word word_for(const JobRow& row) {
  if (row.stopping != 0) return Word::kCompleting;
  if (row.suspended != 0) return Word::kSuspended;
  if (row.outcome == JobRow::kNone || row.cancelled_by != JobRow::kNone) return static_cast<Word>(row.state);
  switch (static_cast<Outcome>(row.outcome)) {
    case Outcome::kNodeFailed: return Word::kNodeFail;
    case Outcome::kPreempted:
    case Outcome::kMoved: return Word::kPreempted;
    case Outcome::kResized:
    case Outcome::kRequeued: return Word::kRequeued;
    case Outcome::kFailed: return is(row.ending, Ending::kOutOfMemory) ? Word::kOutOfMemory : Word::kFailed;
    default: return static_cast<Word>(row.state);
  }
}

std::string_view why_it_waits(const JobRow& row) {
  switch (static_cast<ReasonCode>(row.reason)) {
    case ReasonCode::kPriority: return "Priority";
    case ReasonCode::kQuota:
      if (is(row.detail, ReasonDetail::kBudget)) return "AssocGrpBillingMinutes";
      return is(row.detail, ReasonDetail::kArrayLimit) ? "JobArrayTaskLimit" : "AssociationResourceLimit";
    case ReasonCode::kDependency:
      return is(row.detail, ReasonDetail::kNeverMet) ? "DependencyNeverSatisfied" : "Dependency";
    case ReasonCode::kUnavailable: return "ReqNodeNotAvail";
    case ReasonCode::kHeld: return is(row.detail, ReasonDetail::kByAdmin) ? "JobHeldAdmin" : "JobHeldUser";
    case ReasonCode::kBackoff:
    case ReasonCode::kDeferred: return "BeginTime";
    default: return "Resources";
  }
}

}  // namespace

const StateName& state_of(const JobRow& row) { return kStates.at(std::to_underlying(word_for(row))); }

Result<std::vector<std::string_view>> parse_states(std::span<const std::string> words) {
  std::vector<std::string_view> names;
  for (const std::string& word : words) {
    if (same_word(word, "all")) return std::vector<std::string_view>();
    const auto* const state = std::ranges::find_if(kStates, [&](const StateName& each) {
      return same_word(each.name, word) || same_word(each.code, word);
    });
    if (state == kStates.end())
      return fail(ErrorCode::kInvalid, "Invalid job state specified: " + in_quotes(word),
                  "there are PENDING, RUNNING, COMPLETED, FAILED and more");
    names.push_back(state->name);
  }
  return names;
}

bool has_ended(const JobRow& row) {
  return is_final(static_cast<JobState>(row.state)) || row.outcome != JobRow::kNone;
}

bool is_held(const JobRow& row) { return is(row.reason, ReasonCode::kHeld); }

std::int64_t priority_of(const JobRow& row) {
  return is_held(row) ? 0 : std::max<std::int64_t>(row.priority, 1);
}

std::string id_text(const JobRow& row) {
  if (!row.indices.empty()) return fmt::format("{}_[{}]", row.array, row.indices);
  const std::string job = to_text(row.ref());
  if (row.step == kBatchStep) return job + ".batch";
  return row.step == JobRow::kNone ? job : fmt::format("{}.{}", job, row.step);
}

std::string_view reason_text(const JobRow& row) {
  if (row.reason != JobRow::kNone) return why_it_waits(row);
  switch (word_for(row)) {
    case Word::kTimeout: return "TimeLimit";
    case Word::kOutOfMemory: return "OutOfMemory";
    case Word::kNodeFail: return "NodeDown";
    case Word::kFailed:
      return is(row.ending, Ending::kNotStarted) || is(row.ending, Ending::kUnprepared) ? "JobLaunchFailure"
                                                                                        : "NonZeroExitCode";
    default: return "None";
  }
}

std::string_view partition_of(const JobRow& row) { return row.node_set.empty() ? row.queue : row.node_set; }
std::string_view account_of(const JobRow& row) { return row.project.empty() ? row.queue : row.project; }
std::string_view qos_of(const JobRow& row) { return row.note("qos").empty() ? "normal" : row.note("qos"); }

std::string group_of(const JobRow& row) {
  static std::map<std::int64_t, std::string> names;
  const auto [name, is_new] = names.try_emplace(row.gid, std::to_string(row.gid));
  if (const group* known = is_new ? ::getgrgid(row.gid) : nullptr) name->second = known->gr_name;
  return name->second;
}

std::string first_node_of(const JobRow& row) {
  const Result<std::vector<std::string>> nodes = format::parse_host_list(row.node_list);
  return nodes && !nodes->empty() ? nodes->front() : "";
}

std::int64_t cpus_of(const JobRow& row) { return format::whole_cpus({row.cpus}); }

std::int64_t tasks_of(const JobRow& row) {
  return row.step == JobRow::kNone
             ? format::parse_integer(row.note("tasks"), 1, INT32_MAX).value_or(row.nodes)
             : row.tasks;
}

std::string exit_text(const JobRow& row) { return fmt::format("{}:{}", row.exit_code, row.signal); }
std::string tres_of(const JobRow& row) {
  std::string all = tres_text({row.cpus}, {row.memory}, row.nodes, {row.gpus}, row.gpu_type);
  // As in a Slurm without weights, and where it has it.
  if (row.step == JobRow::kNone)
    all.insert(std::min(all.find(",gres/"), all.size()), fmt::format(",billing={}", cpus_of(row)));
  return all;
}

std::string gpus_per_node_text(const JobRow& row) {
  const bool is_asked_otherwise = (!row.note("gpus").empty() || !row.note("gpus-per-task").empty()) &&
                                  row.note("gres").empty() && row.note("gpus-per-node").empty();
  if (row.gpus == 0 || is_asked_otherwise) return "N/A";
  return fmt::format("gres:gpu:{}{}{}", row.gpu_type, row.gpu_type.empty() ? "" : ":",
                     to_text(MilliGpus{row.gpus / row.nodes}));
}

std::string asked_gpus_text(const JobRow& row, std::string_view option) {
  return row.note(option).empty() ? "N/A" : fmt::format("gres:gpu:{}", row.note(option));
}

std::string memory_per_node_text(const JobRow& row) {
  return memory_text({row.memory / std::max<std::int64_t>(row.nodes, 1)});
}

std::string path_text(const JobRow& row, std::string_view pattern) {
  if (pattern.empty()) return {};
  const std::string node = first_node_of(row);
  const OutputPathValues values{
      .task = {.job = static_cast<JobId>(row.id), .attempt = static_cast<int>(row.restarts + 1)},
      .array = row.ref().id,
      .index = row.indices.empty() ? row.ref().index.value_or(0) : 4294967294,
      .name = row.name,
      .node = node.empty() ? std::string_view("%N") : node};
  const std::string path = expand_output_path(pattern, values).value_or(std::string(pattern));
  return path.starts_with('/') ? path : fmt::format("{}/{}", row.directory, path);
}

Duration run_time_of(const JobRow& row) {
  if (row.node_list.empty()) return 0s;
  const std::int64_t end = row.end == JobRow::kNone ? os::now().time_since_epoch().count() : row.end;
  // From whole seconds, so that it is the difference of the two times that are shown.
  return std::max<Duration>((1s * ((end / 1000) - (row.start / 1000))) - Duration(row.suspended_ms), 0s);
}

Duration wait_of(const JobRow& row) {
  const std::int64_t last = has_ended(row) ? row.end : os::now().time_since_epoch().count();
  return std::max<Duration>(
      Duration((row.node_list.empty() ? last : row.start) - std::max(row.submit, row.begin)), 0s);
}

std::string limit_text(const JobRow& row, std::string (*print)(Duration), Duration used) {
  return row.limit == JobRow::kNone ? "UNLIMITED" : print(Duration(row.limit) - used);
}

std::int64_t end_of(const JobRow& row) {
  if (has_ended(row)) return row.end;
  const bool is_known = row.start != JobRow::kNone && row.limit != JobRow::kNone && row.suspended == 0;
  return is_known ? row.start + row.suspended_ms + row.limit : JobRow::kNone;
}

std::string time_text(std::int64_t milliseconds, std::string_view unknown) {
  return milliseconds == JobRow::kNone ? std::string(unknown) : timestamp(Instant{Duration{milliseconds}});
}

std::string or_else(std::string_view text, std::string_view otherwise) {
  return std::string(text.empty() ? otherwise : text);
}

std::string or_null(std::string_view text) { return or_else(text, "(null)"); }

bool has_batch_step(const JobRow& job) {
  return job.step == JobRow::kNone && !job.node_list.empty() && !is(job.runs_on, RunsOn::kNone);
}

JobRow batch_step_of(const JobRow& job, const std::string& first_node) {
  JobRow step = job;
  step.step = kBatchStep;
  step.name = "batch";
  step.node_list = first_node;
  step.nodes = step.tasks = 1;
  for (std::int64_t* amount : {&step.cpus, &step.memory, &step.gpus}) *amount /= job.nodes;
  step.cancelled_by = JobRow::kNone;
  if (job.outcome == JobRow::kNone || job.outcome == std::to_underlying(Outcome::kCompleted) ||
      job.outcome == std::to_underlying(Outcome::kFailed))
    return step;
  step.outcome = JobRow::kNone;
  step.state = std::to_underlying(JobState::kCancelled);
  return step;
}

void each_element(const JobRow& row, const std::function<void(const JobRow&)>& on_row) {
  if (row.indices.empty()) {
    on_row(row);
    return;
  }
  JobRow element = row;
  element.indices = {};
  const ArraySpec indices = format::parse_array(row.indices).value_or(ArraySpec{});
  for (const IndexRange& range : indices.ranges) {
    for (element.index = range.first; element.index <= range.last; element.index += range.step)
      on_row(element);
  }
}

}  // namespace muster::slurm
