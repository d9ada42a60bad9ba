// The checks that job_spec.h declares.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <string_view>

#include "model/job_spec.h"
#include "model/limits.h"
#include "model/node.h"
#include "model/output_path.h"
#include "model/text.h"

namespace muster {
namespace {

// Linux refuses a longer argument or variable (MAX_ARG_STRLEN, with 4K pages).
constexpr std::size_t kExecStringBytes = (std::size_t{128} << 10) - 2;

Result<> at_most(std::string_view what, std::size_t count, std::size_t most, std::string_view unit,
                 std::string hint = {}) {
  if (count <= most) return {};
  return fail(ErrorCode::kTooLarge, fmt::format("{} has {} {}; the limit is {}", what, count, unit, most),
              std::move(hint));
}

// Text that the kernel will see as a C string.
Result<> check_text(std::string_view what, std::string_view text, std::size_t most) {
  if (text.contains('\0')) return fail(ErrorCode::kInvalid, fmt::format("{} contains a NUL byte", what));
  return at_most(what, text.size(), most, "bytes");
}

Result<> check_program(const TaskGroup& group, const Environment& env) {
  const std::vector<std::string>& words = group.command.words;
  if (words.empty() && group.script.empty()) {
    return fail(ErrorCode::kInvalid, "the job has nothing to run",
                "put a command after --, or give `command` or `script` in a job file");
  }
  if (!words.empty() && !group.script.empty()) {
    return fail(ErrorCode::kInvalid, "the job has both a command and a script", "keep one of them");
  }
  if (!words.empty() && !group.arguments.empty()) {
    return fail(ErrorCode::kInvalid, "arguments are for a script", "add them to the command");
  }
  if (std::string_view(group.script).substr(0, group.script.find('\n')).contains('\0')) {
    return fail(ErrorCode::kInvalid, "the script is not text", "give a program as the command");
  }
  // As Linux counts them, with a pointer to each.
  std::size_t bytes = 0;
  for (const std::string& word : words.empty() ? group.arguments : words) {
    MUSTER_TRY(check_text("an argument of the command", word, kExecStringBytes));
    bytes += word.size() + 1 + sizeof(char*);
  }
  for (const auto& [name, value] : env) bytes += name.size() + value.size() + 2 + sizeof(char*);
  MUSTER_TRY(at_most("the command with its environment", bytes, limits::kCommandAndEnvBytes, "bytes",
                     "pass large inputs in a file"));
  return at_most("the script", group.script.size(), limits::kScriptBytes, "bytes", "keep its data in a file");
}

Result<> check_no_program(const TaskGroup& group) {
  if (group.command.words.empty() && group.script.empty()) return {};
  return fail(ErrorCode::kInvalid, "a program is given that runs_on leaves no node for");
}

Result<> check_descriptions(const JobSpec& spec) {
  MUSTER_TRY(check_text("project", spec.project, limits::kNameBytes));
  MUSTER_TRY(check_text("comment", spec.comment, limits::kNoteBytes));
  MUSTER_TRY(at_most("the job", spec.notes.size(), limits::kConditions, "notes"));
  for (const auto& [key, text] : spec.notes) {
    if (key.contains('=')) return fail(ErrorCode::kInvalid, "the name of a note can't contain =");
    MUSTER_TRY(check_text("a note", key + text, limits::kNoteBytes));
  }
  return {};
}

Result<> check_share(const TaskGroup& group) {
  const std::array given{group.gpus > MilliGpus{0}, group.gpu_memory.has_value(), !group.mig.empty()};
  if (std::ranges::count(given, true) > 1) {
    return fail(ErrorCode::kInvalid, "only one of gpus, gpu_memory and mig can be given",
                "for whole GPUs of at least some size, use min_gpu_memory");
  }
  const bool names_gpus =
      !group.gpu_type.empty() || !group.placing.prefer_gpu_type.empty() || group.placing.min_gpu_memory;
  if (names_gpus && std::ranges::count(given, true) == 0)
    return fail(ErrorCode::kInvalid, "a kind of GPU is given, but no GPUs", "say how many with --gpus");
  if (!group.shares_a_gpu()) return {};
  if (group.gpus > kOneGpu) {
    return fail(ErrorCode::kInvalid,
                fmt::format("gpus is {}, but a share can't span GPUs", to_text(group.gpus)),
                "give a whole number, or a fraction of one");
  }
  if (group.gpu_memory && *group.gpu_memory < kMebibyte)
    return fail(ErrorCode::kInvalid, "gpu_memory must be at least 1M");
  if (group.nodes.value_or(1) > 1)
    return fail(ErrorCode::kInvalid, "a part of a GPU is on one node", "for several, use an array or groups");
  if (group.placing.exclusive)
    return fail(ErrorCode::kInvalid, "an exclusive job has whole nodes, and so no part of a GPU");
  return {};
}

Result<> check_size(const TaskGroup& group, bool is_simulated, bool is_of_pods) {
  if (group.nodes && (*group.nodes < 1 || *group.nodes > limits::kNodes)) {
    return fail(ErrorCode::kInvalid,
                fmt::format("nodes is {}, but must be from 1 to {}", *group.nodes, limits::kNodes));
  }
  MUSTER_TRY(check_share(group));
  MUSTER_TRY(validate(group.placing, group.nodes));
  if (const std::int64_t gpus = whole_gpus(group.gpus).count; group.nodes && gpus % *group.nodes != 0) {
    const std::int64_t even = ((gpus / *group.nodes) + 1) * *group.nodes;
    return fail(ErrorCode::kInvalid,
                fmt::format("{} can't be split evenly over {} nodes", counted(gpus, "GPU"), *group.nodes),
                fmt::format("gpus is the total for the job: ask for a multiple of {}, such as {}",
                            *group.nodes, even));
  }

  if (is_of_pods) return {};  // A pod may ask for nothing.
  if (group.cpus == MilliCpus{0}) return fail(ErrorCode::kInvalid, "cpus must be at least 0.001");
  if (group.memory && *group.memory < kMebibyte && !is_simulated) {
    return fail(ErrorCode::kInvalid,
                fmt::format("memory is {}, but must be at least 1M", to_text(*group.memory)));
  }
  return at_most("gpu_type", group.gpu_type.size(), 64, "models");
}

Result<> check_group(const JobSpec& spec, const TaskGroup& group, bool is_simulated) {
  MUSTER_TRY(check_text("a group's name", group.name, limits::kNameBytes));
  if (!group.name.empty() && std::ranges::count(spec.groups, group.name, &TaskGroup::name) > 1)
    return fail(ErrorCode::kInvalid, "there are two groups named " + in_quotes(group.name));
  const bool has_program = !spec.is_of_pods() && spec.has_program_on(&group == spec.groups.data() ? 0 : 1);
  MUSTER_TRY(has_program ? check_program(group, spec.env.get()) : check_no_program(group));
  if (spec.share_nodes && group.shares_a_gpu())
    return fail(ErrorCode::kInvalid, "with share_nodes, groups can have only whole GPUs");
  if (group.ends_job != EndsJob::kOnFailure && spec.runs_on != RunsOn::kAll)
    return fail(ErrorCode::kInvalid, "ends_job is for a job that runs on all its nodes");
  return check_size(group, is_simulated, spec.is_of_pods());
}

Result<> check_paths(const JobSpec& spec) {
  MUSTER_TRY(check_text("directory", spec.directory, limits::kPathBytes));
  if (!spec.directory.empty() && !spec.directory.starts_with('/')) {
    return fail(ErrorCode::kInvalid,
                fmt::format("directory {} is not an absolute path", in_quotes(spec.directory)));
  }
  for (const std::string& pattern : {spec.output, spec.error, spec.input, spec.checkpoint_dir}) {
    MUSTER_TRY(check_text("an output path", pattern, limits::kPathBytes));
    MUSTER_TRY(expand_output_path(pattern, {}));
    if (pattern.starts_with('~')) {
      return fail(ErrorCode::kInvalid, in_quotes(pattern) + " begins with ~, which only a shell understands",
                  "write the whole path");
    }
  }
  return {};
}

Result<> check_provisions(const JobSpec& spec) {
  if (spec.ports.value_or(0) < 0 || spec.ports > limits::kPorts)
    return fail(ErrorCode::kInvalid, fmt::format("ports is how many it needs, from 0 to {}", limits::kPorts),
                "muster picks them, and names the first in MUSTER_PORT");
  if (!spec.staging.empty() && (spec.is_of_pods() || spec.runs_on != RunsOn::kAll))
    return fail(ErrorCode::kInvalid,
                "inputs, outputs and code are for a job whose program runs on all its nodes");
  return validate(spec.staging);
}

Result<> check_secrets(const JobSpec& spec) {
  MUSTER_TRY(
      at_most("the job", spec.secrets.size() + spec.secret_files.size(), limits::kJobSecrets, "secrets"));
  // It is not quoted, since it may be the secret itself.
  const auto is_a_name = [](const std::string& name) { return validate_name("secret", name).has_value(); };
  if (!std::ranges::all_of(spec.secret_names(), is_a_name)) {
    return fail(ErrorCode::kInvalid,
                "a secret's name has up to 64 letters, digits, dots, dashes and underscores",
                "give its name here, and its value to `muster secret set`");
  }
  const auto is_plain = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  for (const auto& [variable, name] : spec.secrets) {
    if (variable.empty() || variable.starts_with("MUSTER_") || !std::ranges::all_of(variable, is_plain))
      return fail(ErrorCode::kInvalid, fmt::format("a secret can't be given as {}", in_quotes(variable)));
  }
  return {};
}

}  // namespace

Result<> validate_deadline(const JobSpec& spec) {
  if (!spec.deadline && spec.optimize == Optimize::kNone) return {};
  if (!spec.deadline)
    return fail(ErrorCode::kInvalid, "optimize needs a deadline, or the job could be deferred for ever",
                "say within how long it should end, such as --deadline 24h");
  if (!spec.time)
    return fail(ErrorCode::kInvalid, "a deadline needs `time`, to tell by when the job must start",
                "give its time limit, such as --time 4h");
  if (spec.time <= spec.deadline) return {};
  return fail(ErrorCode::kInvalid, fmt::format("the deadline of {} is shorter than the time limit of {}",
                                               to_text(*spec.deadline), to_text(*spec.time)));
}

Result<> validate_dependencies(const JobSpec& spec) {
  const auto paired = std::ranges::count(spec.depends, Milestone::kSameIndex, &Dependency::on);
  if (paired > 0 && spec.depends_on_any)
    return fail(ErrorCode::kInvalid, "a dependency on the same index can't be one of several alternatives");
  const std::size_t pairs = spec.array ? paired * (spec.array->size() - 1) : 0;
  return at_most("what it waits for", spec.after.size() + spec.depends.size() + pairs, limits::kDependencies,
                 "jobs", "wait for a whole array instead");
}

Result<> validate_elasticity(const JobSpec& spec) {
  if (std::ranges::none_of(spec.groups, [](const TaskGroup& group) { return group.min_nodes.has_value(); })) {
    if (!spec.node_step && !spec.resize_cooldown) return {};
    return fail(ErrorCode::kInvalid, "node_step and resize_cooldown are for an elastic job",
                "give min_nodes too");
  }
  if (!spec.is_elastic() || spec.array || spec.is_of_pods() || spec.runs_on != RunsOn::kAll)
    return fail(ErrorCode::kInvalid,
                "min_nodes is for a single job of one group, which runs on all its nodes");
  const TaskGroup& group = spec.groups.front();
  const int least = *group.min_nodes;
  if (least < 1 || least > group.nodes.value_or(limits::kNodes)) {
    return fail(ErrorCode::kInvalid,
                fmt::format("min_nodes is {}, but must be from 1 to nodes, which is {}", least,
                            group.nodes.value_or(limits::kNodes)),
                "nodes and gpus are the job's full size");
  }
  const int step = spec.resize_step();
  if (step < 1) return fail(ErrorCode::kInvalid, "node_step must be at least 1");
  if (const int segment = group.placing.segment.value_or(1); least % segment != 0 || step % segment != 0)
    return fail(ErrorCode::kInvalid,
                fmt::format("min_nodes and node_step must be whole segments of {}", segment));
  if (!group.nodes || spec.size_at_most(*group.nodes) == group.nodes) return {};
  return fail(ErrorCode::kInvalid,
              fmt::format("steps of {} don't lead from {} to {}", step, least, counted(*group.nodes, "node")),
              "change min_nodes, nodes or node_step");
}

Result<> validate(const Environment& env) {
  for (const auto& [name, value] : env) {
    if (name.empty() || name.contains('=') || name.contains('\0')) {
      return fail(ErrorCode::kInvalid, fmt::format("{} is not a valid name for a variable", in_quotes(name)));
    }
    if (value.contains('\0') || name.size() + value.size() > kExecStringBytes) {
      return check_text("variable " + in_quotes(name), name + value, kExecStringBytes);
    }
  }
  return {};
}

Result<> validate(const JobSpec& spec, bool is_simulated) {
  MUSTER_TRY(check_text("name", spec.name, limits::kNameBytes));
  MUSTER_TRY(spec.is_of_pods() ? at_most("the gang", spec.groups.size(), limits::kKindsOfPods, "kinds of pod")
                               : at_most("the job", spec.groups.size(), limits::kGroups, "task groups"));
  MUSTER_TRY(check_descriptions(spec));
  MUSTER_TRY(validate_dependencies(spec));
  MUSTER_TRY(validate(spec.env.get()));
  MUSTER_TRY(check_paths(spec));
  MUSTER_TRY(check_secrets(spec));
  // The site may have an image for it, so the rest waits for its admission.
  if (!spec.container.image.empty()) MUSTER_TRY(validate(spec.container));
  if (spec.groups.empty()) return check_program({}, {});
  for (const TaskGroup& group : spec.groups) MUSTER_TRY(check_group(spec, group, is_simulated));
  MUSTER_TRY(validate_elasticity(spec));
  MUSTER_TRY(check_provisions(spec));
  if (!spec.affinity_level.empty() && !spec.near && !spec.apart_from)
    return fail(ErrorCode::kInvalid, "affinity_level is given, but neither near nor apart_from");
  if (spec.near && spec.near == spec.apart_from)
    return fail(ErrorCode::kInvalid, "near and apart_from name the same job");
  if (spec.time == Duration{0}) {
    return fail(ErrorCode::kInvalid, "time is 0s", "leave it out for a job without a limit");
  }
  if (spec.checkpoint == Duration{0})
    return fail(ErrorCode::kInvalid, "checkpoint is 0s", "give the interval at which the job saves");
  if (spec.max_silence.value_or(1s) < 1s || spec.max_idle.value_or(1s) < 1s)
    return fail(ErrorCode::kInvalid, "max_silence and max_idle must be at least 1s",
                "leave them out for no limit");
  if (const int most = spec.is_of_pods() ? limits::kPodPriority : limits::kPriority;
      spec.priority < -most || spec.priority > most) {
    return fail(ErrorCode::kInvalid,
                fmt::format("priority is {0}, but must be from -{1} to {1}", spec.priority, most));
  }
  if (spec.retries < 0 || spec.retries > limits::kRetries) {
    return fail(ErrorCode::kInvalid,
                fmt::format("retries is {}, but must be from 0 to {}", spec.retries, limits::kRetries));
  }
  return {};
}

}  // namespace muster
