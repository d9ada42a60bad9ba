#include "slurm/step_programs.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>

#include "client/submitter.h"
#include "format/ranges.h"
#include "format/slurm_variables.h"
#include "format/units.h"
#include "model/text.h"
#include "os/files.h"
#include "os/process.h"
#include "slurm/containers.h"
#include "slurm/directives.h"
#include "slurm/exporting.h"
#include "slurm/job_options.h"
#include "slurm/patterns.h"
#include "slurm/values.h"

namespace muster::slurm {
namespace {

using client::StepPlan;
using protocol::StepProgram;

struct Distribution {
  client::TaskOrder order = client::TaskOrder::kBlock;
  int block = 1;
};

// What follows the first colon is about sockets and cores.
Result<Distribution> parse_distribution(std::string_view text) {
  const std::string_view nodes = text.substr(0, text.find_first_of(":,"));
  if (nodes == "block" || nodes == "*" || nodes.empty() || same_word(nodes, "pack") ||
      same_word(nodes, "nopack"))
    return Distribution{};
  if (nodes == "cyclic") return Distribution{.order = client::TaskOrder::kCyclic};
  const Result<std::int64_t> size = format::parse_integer(nodes.substr(nodes.find('=') + 1), 1, INT32_MAX);
  if (!nodes.starts_with("plane=") || !size)
    return fail(ErrorCode::kInvalid, "muster can't honour " + in_quotes(nodes),
                "it takes block, cyclic or plane=N");
  return Distribution{.order = client::TaskOrder::kCyclic, .block = static_cast<int>(*size)};
}

// Each task gets the GPUs that the list has at its place on the node: an index, or with `as_masks` a mask.
Result<> map_gpus(StepPlan& plan, std::string_view list, bool as_masks) {
  std::vector<std::uint64_t> masks;
  for (const std::string& item : list_in(list)) {
    const std::size_t star = item.find('*');
    char* end = nullptr;
    const std::uint64_t number = std::strtoull(item.c_str(), &end, as_masks ? 16 : 0);
    const Result<std::int64_t> times =
        star == std::string::npos ? 1 : format::parse_integer(item.substr(star + 1), 1, 4096);
    if (!times || end != item.c_str() + std::min(star, item.size()) ||
        (!as_masks && number >= GpuSet::kCapacity))
      return fail(ErrorCode::kInvalid, in_quotes(item) + " names no GPU");
    masks.insert(masks.end(), *times, as_masks ? number : std::uint64_t{1} << number);
  }
  if (masks.empty()) return fail(ErrorCode::kInvalid, "the list is empty");
  for (std::vector<StepProgram>& programs : plan.programs) {
    for (std::size_t local = 0; StepProgram & program : programs) {
      const std::uint64_t mask = masks[local++ % masks.size()];
      for (int bit = 0; const int position : std::exchange(program.gpus, {})) {
        if (((mask >> bit++) & 1U) != 0) program.gpus.push_back(position);
      }
    }
  }
  return {};
}

Result<> bind_gpus(StepPlan& plan, std::string_view binding, const Size& size) {
  if (binding.starts_with("verbose")) binding.remove_prefix(std::min<std::size_t>(binding.size(), 8));
  const std::string_view kind = binding.substr(0, binding.find(':'));
  const std::string_view argument = binding.substr(std::min(kind.size() + 1, binding.size()));
  if (kind == "map_gpu" || kind == "mask_gpu") return map_gpus(plan, argument, kind == "mask_gpu");
  if (kind == "single" || kind == "per_task") {
    const Result<std::int64_t> count = format::parse_integer(argument, 1, INT32_MAX);
    MUSTER_TRY(count);
    kind == "single" ? client::divide_gpus(plan, 1, *count) : client::divide_gpus(plan, *count);
  } else if (!kind.empty() && kind != "none" && kind != "closest") {
    return fail(ErrorCode::kInvalid, in_quotes(kind) + " is no binding",
                "it takes none, closest, single:N, per_task:N, map_gpu: or mask_gpu:");
  } else if (kind != "none" && size.gpus_per_task > 0) {
    client::divide_gpus(plan, *size.gpus_per_task);
  } else if (kind != "none" && size.tasks_per_gpu) {
    client::divide_gpus(plan, 1, *size.tasks_per_gpu);
  }
  return {};
}

// Lines of TASKS PROGRAM ARGUMENTS, where %t is the task's number and %o its place among those of its line.
Result<Command> program_in(const std::string& list, int task) {
  for (const std::string_view line : format::split(list, '\n')) {
    Result<std::vector<std::string>> words = split_words(line);
    MUSTER_TRY(words);
    if (words->size() < 2) continue;
    const Result<ArraySpec> tasks =
        format::parse_array(words->front() == "*" ? std::to_string(task) : words->front());
    MUSTER_TRY(tasks);
    const std::optional<std::int64_t> place = tasks->position_of(task);
    if (!place) continue;
    Command command;
    for (const std::string& word : std::span(*words).subspan(1))
      command.words.push_back(expand_pattern(
          word, {{'t', {.text = std::to_string(task)}}, {'o', {.text = std::to_string(*place)}}}));
    return command;
  }
  return fail(ErrorCode::kInvalid, fmt::format("--multi-prog: the file has no program for task {}", task));
}

Result<> choose_programs(const Given& given, StepPlan& plan) {
  plan.common.command.words = given.words;
  if (!given.has("multi-prog")) return {};
  const Result<std::string> list = os::read_file(given.words.front());
  MUSTER_TRY(list);
  for (std::vector<StepProgram>& programs : plan.programs) {
    for (StepProgram& program : programs) {
      Result<Command> command = program_in(format::plain_text(*list), program.task);
      MUSTER_TRY(command);
      program.command = std::move(*command);
      program.command.words.insert(program.command.words.end(), given.words.begin() + 1, given.words.end());
    }
  }
  return {};
}

// Fills in a plan from the step that it is for.
class PlanFiller {
 public:
  PlanFiller(const Given& given, const api::StartedStep& step, StepSetup& setup)
      : given_(given), step_(step), setup_(setup) {}

  void set_variables(Environment env) const {
    std::vector<std::string> nodes;
    std::vector<std::int64_t> counts;
    for (std::size_t part = 0; part < step_.step.parts.size(); ++part) {
      nodes.push_back(task_of(part).node);
      counts.push_back(step_.step.parts[part].tasks);
      set_task_variables(part);
    }
    Environment own{{"SLURM_STEP_NODELIST", format::host_list_text(nodes)},
                    {"SLURM_LAUNCH_NODE_IPADDR", step_.job.attempts.back().master_addr}};
    own["SLURM_SRUN_COMM_HOST"] = step_.job.attempts.back().master_addr;
    own["SLURM_SRUN_COMM_PORT"] = std::to_string(step_.job.attempts.back().master_port);
    own["SLURM_STEP_ID"] = own["SLURM_STEPID"] = std::to_string(step_.step.number);
    own["SLURM_STEP_NUM_NODES"] = own["SLURM_NNODES"] = std::to_string(nodes.size());
    own["SLURM_STEP_NUM_TASKS"] = own["SLURM_NTASKS"] = own["SLURM_NPROCS"] = std::to_string(tasks());
    own["SLURM_STEP_TASKS_PER_NODE"] = own["SLURM_TASKS_PER_NODE"] = format::slurm_counts(counts);
    for (const auto& [option, name] :
         {std::pair("ntasks-per-node", "SLURM_NTASKS_PER_NODE"), {"cpus-per-task", "SLURM_CPUS_PER_TASK"}}) {
      if (given_.has(option)) own[name] = given_.text(option);
    }
    own.merge(format::slurm_job_variables(step_.job));
    own.merge(env);
    setup_.plan.common.env = std::move(own);
  }

  // A name that differs from task to task, or from node to node, is opened there. Any other is opened here.
  [[nodiscard]] Result<> route(const char* option, std::string StepProgram::* path, int& fd,
                               int flags) const {
    const std::string& pattern = given_.text(option);
    if (pattern.empty() || same_word(pattern, "all")) return {};
    const Result<std::int64_t> only_task = format::parse_integer(pattern, 0, tasks() - 1);
    if (!only_task && !same_word(pattern, "none") && !pattern_has(pattern, "tnN")) {
      const std::string name = expand_pattern(pattern, values_for(0, 0));
      const std::string whole = name.starts_with('/') ? name : setup_.plan.common.directory + "/" + name;
      if ((flags & O_CREAT) != 0) std::ignore = os::make_folders(os::parent_of(whole), 0777);
      Result<os::Fd> file = os::open_file(whole, flags, 0666);
      MUSTER_TRY(file);
      fd = setup_.files.emplace_back(std::move(*file)).get();
      return {};
    }
    for (std::size_t part = 0; part < setup_.plan.programs.size(); ++part) {
      for (StepProgram& program : setup_.plan.programs[part]) {
        if (only_task == program.task) continue;
        program.*path = only_task || same_word(pattern, "none")
                            ? "/dev/null"
                            : expand_pattern(pattern, values_for(part, program.task));
      }
    }
    return {};
  }

  [[nodiscard]] int tasks() const {
    int all = 0;
    for (const StepPart& part : step_.step.parts) all += part.tasks;
    return all;
  }

 private:
  [[nodiscard]] const api::Task& task_of(std::size_t part) const {
    return step_.job.attempts.back().tasks[step_.step.parts[part].rank];
  }

  void set_task_variables(std::size_t part) const {
    const StepPart& has = step_.step.parts[part];
    std::vector<int> neighbours;
    for (const StepProgram& program : setup_.plan.programs[part]) neighbours.push_back(program.task);
    setup_.plan.node_variables.push_back({{"SLURM_GTIDS", format::comma_separated(neighbours)}});
    for (int local = 0; StepProgram & program : setup_.plan.programs[part]) {
      program.env = {{"SLURMD_NODENAME", task_of(part).node},
                     {"SLURM_TOPOLOGY_ADDR", task_of(part).node},
                     {"SLURM_CPUS_ON_NODE", std::to_string(format::whole_cpus(has.cpus))},
                     {"SLURM_NODEID", std::to_string(part)},
                     {"SLURM_PROCID", std::to_string(program.task)},
                     {"SLURM_LOCALID", std::to_string(local++)}};
      if (has.gpus.size() == Gpus{0}) continue;
      program.env["SLURM_GPUS_ON_NODE"] = std::to_string(has.gpus.size().count);
      program.env["SLURM_STEP_GPUS"] = format::comma_separated(has.gpus.indices());
    }
  }

  [[nodiscard]] PatternValues values_for(std::size_t part, int task) const {
    const api::Job& job = step_.job;
    const auto number = [](auto value) {
      return PatternValue{.text = std::to_string(value), .is_number = true};
    };
    return {{'A', number(std::to_underlying(job.ref.id))},
            {'a', number(job.ref.index.value_or(4294967294))},
            {'J', {.text = fmt::format("{}.{}", to_text(job.id), step_.step.number)}},
            {'j', number(std::to_underlying(job.id))},
            {'N', {.text = task_of(part).node}},
            {'n', number(part)},
            {'s', number(step_.step.number)},
            {'t', number(task)},
            {'u', {.text = job.user}},
            {'x', {.text = job.name}}};
  }

  const Given& given_;
  const api::StartedStep& step_;
  StepSetup& setup_;
};

Result<> route_streams(const Given& given, const PlanFiller& filler, StepSetup& setup) {
  setup.plan.common.truncate_output = truncates_output(given).value();
  const int writing = O_WRONLY | O_CREAT | O_APPEND | (setup.plan.common.truncate_output ? O_TRUNC : 0);
  client::OutputStyle& style = setup.conduct.output;
  MUSTER_TRY(filler.route("input", &StepProgram::input, setup.conduct.input, O_RDONLY));
  MUSTER_TRY(filler.route("output", &StepProgram::output, style.fds[0], writing));
  const bool errors_follow =
      given.has("output") && (!given.has("error") || given.text("error") == given.text("output"));
  if (errors_follow) style.fds[1] = style.fds[0];
  if (!errors_follow) MUSTER_TRY(filler.route("error", &StepProgram::error, style.fds[1], writing));
  for (std::vector<StepProgram>& programs : setup.plan.programs) {
    for (StepProgram& program : programs) {
      if (given.has("pty") && program.task != 0) program.input = program.output = program.error = "/dev/null";
      program.takes_input = program.input.empty();
      program.merge_error = errors_follow && !program.output.empty();
    }
  }
  style.whole_lines = filler.tasks() > 1 && !given.has("unbuffered") && !given.has("pty");
  if (given.has("label"))
    style.label = [width = std::to_string(filler.tasks() - 1).size()](int task) {
      return fmt::format("{:>{}}: ", task, width);
    };
  return {};
}

Result<client::StepConduct> conduct_for(const Given& given) {
  client::StepConduct conduct{
      .terminal = given.has("pty"),
      .kill_on_failure = given.has("kill-on-bad-exit") && given.text("kill-on-bad-exit") != "0"};
  std::optional<int> seconds;
  MUSTER_TRY(given.read_count("wait", seconds, 0));
  if (seconds > 0) conduct.after_first_end = 1s * *seconds;
  MUSTER_TRY(given.read("time", conduct.time, parse_time_limit));
  return conduct;
}

}  // namespace

Result<> check_step_options(const Given& given) {
  if (given.words.empty()) return fail(ErrorCode::kInvalid, "No command given to execute");
  if (const std::string& mpi = given.text("mpi"); !mpi.empty() && mpi != "none" && !mpi.starts_with("pmix"))
    return fail(ErrorCode::kInvalid, "muster can't honour --mpi=" + mpi, "it has none and pmix");
  if (!os::variable("SLURM_HOSTFILE").empty())
    return fail(ErrorCode::kInvalid, "muster can't honour SLURM_HOSTFILE",
                "unset it, and choose with --nodelist and --distribution");
  Distribution distribution;
  MUSTER_TRY(given.read("distribution", distribution, parse_distribution));
  StepPlan nothing;
  if (const Result<> bound = bind_gpus(nothing, given.text("gpu-bind"), {}); !bound)
    return Given::blame("gpu-bind", bound.error());
  MUSTER_TRY(truncates_output(given));
  MUSTER_TRY(conduct_for(given));
  MUSTER_TRY(container_in(given));
  return {};
}

Result<StepSetup> set_up_step(const Given& given, const Size& size, const api::StartedStep& step,
                              Environment env) {
  const Distribution distribution = parse_distribution(given.text("distribution")).value();
  StepSetup setup{.plan = client::plan_for(step, distribution.order, distribution.block),
                  .conduct = conduct_for(given).value()};
  StepPlan& plan = setup.plan;
  Result<std::string> directory = os::absolute_path(given.text("chdir"));
  MUSTER_TRY(directory);
  plan.common.directory = std::move(*directory);
  plan.common.umask = client::own_umask();
  plan.common.container = container_in(given).value();
  plan.common.ulimit = propagated_ulimits(given);
  MUSTER_TRY(choose_programs(given, plan));
  MUSTER_TRY(bind_gpus(plan, given.text("gpu-bind"), size));
  if (given.text("mpi").starts_with("pmix")) client::serve_pmix(plan, step);
  const PlanFiller filler(given, step, setup);
  filler.set_variables(std::move(env));
  MUSTER_TRY(route_streams(given, filler, setup));
  return setup;
}

}  // namespace muster::slurm
