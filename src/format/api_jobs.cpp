#include "format/api_jobs.h"

#include <algorithm>
#include <array>
#include <utility>

namespace muster::api {
namespace {

Task view_of(const muster::Task& task, int rank, const JobSpec& spec) {
  Task view{.rank = rank,
            .node = task.node,
            .group = spec.groups[task.group].name,
            .pod = spec.is_of_pods() ? spec.pods.members[rank].name : "",
            .gpus = task.gpus,
            .gpu_share = task.share ? std::optional(task.gpu_amount()) : std::nullopt,
            .mig_start = task.mig_start,
            .gpu_type = task.gpu_type,
            .pool = task.pool,
            .cpus = task.cpus,
            .memory_bytes = task.memory.count};
  if (!task.end) return view;
  view.end = task.end->at;
  view.ending = task.end->cause;
  view.exit_code = task.end->exit_code;
  view.signal = task.end->signal;
  view.message = task.end->message;
  view.cpu_ms = task.end->cpu_ms;
  if (task.end->peak_memory) view.peak_memory_bytes = task.end->peak_memory->count;
  return view;
}

std::optional<Blame> blame_for(const muster::Attempt& attempt) {
  const bool has_failed = attempt.outcome == Outcome::kFailed || attempt.outcome == Outcome::kNodeFailed;
  if (!has_failed || !attempt.failed_rank) return std::nullopt;
  const muster::Task& task = attempt.deciding_task();
  const bool has_one_gpu = task.gpus.size() == Gpus{1} && !is_hardwares_fault(task.end->cause);
  return Blame{.culprit = attempt.outcome == Outcome::kNodeFailed ? Culprit::kHardware : Culprit::kProgram,
               .rank = *attempt.failed_rank,
               .node = task.node,
               .gpu = has_one_gpu ? task.gpus.first() : task.end->gpu,
               .xid = task.end->xid,
               .text = task.end->message};
}

Attempt view_of(const muster::Attempt& attempt, const JobSpec& spec) {
  Attempt view{.start = attempt.start,
               .end = attempt.end,
               .outcome = attempt.outcome,
               .stopping = attempt.stop && !attempt.outcome,
               .failed_rank = attempt.failed_rank,
               .blame = blame_for(attempt),
               .stall = attempt.stall,
               .displaced = attempt.displaced.unboxed(),
               .saved = attempt.saved,
               .master_addr = attempt.master_address,
               .master_port = attempt.master_port,
               .ports = attempt.ports,
               .extent = attempt.extent,
               .steps = attempt.steps,
               .suspended = attempt.suspended};
  view.tasks.reserve(attempt.tasks.size());
  for (int rank = 0; const muster::Task& task : attempt.tasks)
    view.tasks.push_back(view_of(task, rank++, spec));
  return view;
}

ArrayCounts counts_of(const ArrayProgress& progress, const ArraySpec& indices) {
  return {.indices = indices,
          .size = indices.size(),
          .pending = indices.size() - progress.ended() - progress.running,
          .running = progress.running,
          .completed = progress.completed,
          .failed = progress.failed,
          .cancelled = progress.cancelled};
}

}  // namespace

Job view_of(const muster::Job& job, std::optional<Reason> reason) {
  const JobSpec& spec = *job.spec;
  Job view{.id = job.id,
           .ref = job.ref(),
           .name = std::string(job.name()),
           .state = job.state,
           .user = job.owner.name,
           .space = spec.pods.space,
           .queue = spec.queue,
           .node_set = spec.node_set,
           .project = spec.project,
           .comment = spec.comment,
           .notes = spec.notes,
           .pipeline = spec.part_of.pipeline,
           .service = spec.part_of.service,
           .priority = spec.priority,
           .time = spec.time,
           .deadline = spec.deadline ? std::optional(job.submit + *spec.deadline) : std::nullopt,
           .deferral = job.deferral.unboxed(),
           .submit = job.submit,
           .end = job.end,
           .message = job.why_ended(),
           .reason = std::move(reason)};
  for (const TaskGroup& group : spec.groups) {
    view.gpus = view.gpus + group.gpus;
    view.nodes += group.nodes.value_or(1);
    view.min_nodes = group.min_nodes;
    if (group.gpu_memory) view.gpu_memory = group.gpu_memory;
    if (!group.mig.empty()) view.mig = group.mig;
  }
  if (job.array && spec.array) {
    view.array = counts_of(*job.array, *spec.array);
    view.start = job.array->first_start;
  }
  for (const muster::Attempt& attempt : job.attempts) view.attempts.push_back(view_of(attempt, spec));
  if (view.attempts.empty()) return view;

  const Attempt& last = view.attempts.back();
  view.goodput = goodput_of(job);
  view.start = view.attempts.front().start;
  if (job.state == JobState::kPending) return view;
  view.gpus = {};
  if (spec.is_elastic()) view.nodes = static_cast<int>(last.tasks.size());
  for (const muster::Task& task : job.attempts.back().tasks) {
    if (job.ended() || !task.is_freed) view.gpus = view.gpus + task.gpu_amount();
  }
  if (!job.ended()) return view;
  const Task& deciding = last.tasks[job.attempts.back().deciding_rank()];
  view.exit_code = deciding.exit_code;
  view.signal = deciding.signal;
  view.peak_memory_bytes =
      std::ranges::max_element(last.tasks, {}, &Task::peak_memory_bytes)->peak_memory_bytes;
  return view;
}

}  // namespace muster::api

namespace muster::format {

const Record& record_of(Tag<api::Task>) {
  using T = api::Task;
  static const Record kRecord{
      "Task",
      {field<&T::rank>("rank"), field<&T::node>("node"), field<&T::group>("group"),
       field<&T::pod>("pod", "Its name, on Kubernetes"), field<&T::gpus>("gpus", "Indices on that node"),
       field<&T::gpu_share>("gpu_share", "Of its one GPU; null if it has them whole"),
       field<&T::mig_start>("mig_start", "The first slice of its MIG instance"),
       field<&T::gpu_type>("gpu_type"), field<&T::pool>("pool", "If its node is rented"),
       field<&T::cpus>("cpus"), field<&T::memory_bytes>("memory_bytes"), field<&T::end>("end"),
       field<&T::ending>("ending", "Why it is over"), field<&T::exit_code>("exit_code"),
       field<&T::signal>("signal"), field<&T::message>("message"),
       field<&T::peak_memory_bytes>("peak_memory_bytes", "With cgroups, this includes cached files"),
       field<&T::cpu_ms>("cpu_ms")}};
  return kRecord;
}

Names names_of(Tag<api::Culprit>) {
  using namespace std::string_view_literals;
  static constexpr std::array kNames{"program"sv, "hardware"sv};
  return kNames;
}

const Record& record_of(Tag<api::Blame>) {
  using T = api::Blame;
  static const Record kRecord{
      "Blame",
      {field<&T::culprit>("culprit"), field<&T::rank>("rank", "That failed first"), field<&T::node>("node"),
       field<&T::gpu>("gpu", "Its index on that node, if it is known"),
       field<&T::xid>("xid", "The driver's number for the error"), field<&T::text>("text"),
       field<&T::last_lines>("last_lines",
                             "Of that rank; only for one job, to its owner or an administrator")}};
  return kRecord;
}

const Record& record_of(Tag<Goodput>) {
  using T = Goodput;
  static const Record kRecord{
      "Goodput",
      {field<&T::kept>("kept", "GPU seconds"),
       field<&T::lost>("lost", "GPU seconds, by what they were lost to"),
       field<&T::is_estimate>("is_estimate",
                              "The job does not say when it saves, so its interval is taken for true")}};
  return kRecord;
}

const Record& record_of(Tag<api::Attempt>) {
  using T = api::Attempt;
  static const Record kRecord{
      "Attempt",
      {field<&T::start>("start"), field<&T::end>("end", "When its last task was gone"),
       field<&T::outcome>("outcome"),
       field<&T::stopping>("stopping", "It has been told to stop, and has yet to"),
       field<&T::failed_rank>("failed_rank", "The rank that failed first"),
       field<&T::blame>("blame", "Once it has failed"), field<&T::stall>("stall", "If it is silent or idle"),
       field<&T::displaced>("displaced", "For whom it was told to stop, and why"),
       field<&T::saved>("saved", "When it last said that it had saved its work"),
       field<&T::master_addr>("master_addr"), field<&T::master_port>("master_port"),
       field<&T::ports>("ports", "That it was given, at master_addr"),
       field<&T::tasks>("tasks", "In rank order"),
       field<&T::extent>("extent", "How tightly a gang is placed, the widest level first"),
       field<&T::steps>("steps", "Those that run"),
       field<&T::suspended>("suspended", "Since when it is frozen")}};
  return kRecord;
}

const Record& record_of(Tag<api::ArrayCounts>) {
  using T = api::ArrayCounts;
  static const Record kRecord{
      "ArrayCounts",
      {field<&T::indices>("indices"), field<&T::size>("size"), field<&T::pending>("pending"),
       field<&T::running>("running"), field<&T::completed>("completed"),
       field<&T::failed>("failed", "Failed or timed out"), field<&T::cancelled>("cancelled")}};
  return kRecord;
}

const Record& record_of(Tag<api::Job>) {
  using T = api::Job;
  static const Record kRecord{
      "Job",
      {field<&T::id>("id").as_required(),
       field<&T::ref>("ref", "The id as text; ARRAY_INDEX for an element of an array"),
       field<&T::cluster>("cluster", "The peer that has it; empty if that is this cluster"),
       field<&T::name>("name"),
       field<&T::state>("state").as_required(),
       field<&T::user>("user"),
       field<&T::space>("namespace", "Of its pods; empty unless it is Kubernetes'"),
       field<&T::queue>("queue"),
       field<&T::node_set>("node_set"),
       field<&T::project>("project"),
       field<&T::comment>("comment"),
       field<&T::notes>("notes"),
       field<&T::gpus>("gpus", "In total: what it has or had, or while it waits what it asks for"),
       field<&T::gpu_memory>("gpu_memory", "If it asks for a share by size"),
       field<&T::mig>("mig", "If it asks for a MIG instance"),
       field<&T::nodes>("nodes", "Its tasks, which have a node each unless they are pods or share nodes"),
       field<&T::min_nodes>("min_nodes",
                            "If it is elastic. Then `nodes` is what it has or had, once it has started"),
       field<&T::pipeline>("pipeline", "Of which it is a job"),
       field<&T::service>("service", "Of which it is a replica"),
       field<&T::priority>("priority"),
       field<&T::time>("time", "The limit for each attempt"),
       field<&T::expected_time>("expected_time", "Its run time, as guessed from its owner's finished jobs"),
       field<&T::deadline>("deadline", "By when it should end"),
       field<&T::deferral>("deferral", "If it optimizes"),
       field<&T::submit>("submit", "Like all times, in seconds since the Unix epoch"),
       field<&T::start>("start", "Of the first attempt"),
       field<&T::end>("end"),
       field<&T::exit_code>("exit_code", "Of the rank that failed first, else of rank 0"),
       field<&T::signal>("signal", "That ended that rank, if one did"),
       field<&T::peak_memory_bytes>("peak_memory_bytes", "The highest of the last attempt's tasks"),
       field<&T::message>("message", "Why it ended, unless it completed"),
       field<&T::reason>("reason", "Why it waits"),
       field<&T::estimated_start>("estimated_start",
                                  "If jobs run to their limits and none arrive; only where it is asked for"),
       field<&T::estimated_cost>("estimated_cost", "To its time limit, or for an hour; with estimated_start"),
       field<&T::estimated_carbon_kg>("estimated_carbon_kg", "Likewise"),
       field<&T::currency>("currency", "Of that cost"),
       field<&T::advice>("advice", "Changes with which it would start sooner; only where they are asked for"),
       field<&T::warnings>("warnings", "Only in the answer to a submission"),
       field<&T::attempts>("attempts"),
       field<&T::goodput>("goodput", "Of the attempts that have ended"),
       field<&T::array>("array", "Only for an array itself"),
       field<&T::spec>("spec", "Only for one job, to its owner or an administrator; never with `env`")}};
  return kRecord;
}

const Record& record_of(Tag<api::JobPage>) {
  using T = api::JobPage;
  static const Record kRecord{"JobPage",
                              {field<&T::jobs>("jobs", "By id"),
                               field<&T::next>("next", "Pass it as `after` for more; null at the end")}};
  return kRecord;
}

const Record& record_of(Tag<api::JobQuery>) {
  using T = api::JobQuery;
  static const Record kRecord{
      "JobQuery",
      {field<&T::all>("all", "Include jobs that have ended"),
       field<&T::state>("state", "Only jobs in these states"),
       field<&T::user>("user", "Only this user's jobs"), field<&T::queue>("queue", "Only this queue's jobs"),
       field<&T::name>("name", "Only jobs of this name"),
       field<&T::array>("array", "Only this array and its elements, also those that have ended"),
       field<&T::search>("search", "Only jobs that have this text in their name, user or queue"),
       field<&T::latest>("latest", "The newest first"),
       field<&T::after>("after", "Only jobs with a higher id, or with `latest` a lower one"),
       field<&T::limit>("limit", "Jobs on a page, up to 5000")}};
  return kRecord;
}

const Record& record_of(Tag<api::CancelRequest>) {
  using T = api::CancelRequest;
  static const Record kRecord{"CancelRequest",
                              {field<&T::signal>("signal", "Instead of the job's stop signal"),
                               field<&T::grace>("grace", "Instead of the job's grace; 0s kills at once")}};
  return kRecord;
}

const Record& record_of(Tag<api::OutputQuery>) {
  using T = api::OutputQuery;
  static const Record kRecord{
      "OutputQuery",
      {field<&T::attempt>("attempt", "From 1; default: the latest"), field<&T::rank>("rank", "Default: 0"),
       field<&T::stream>("stream", "stdout has both, unless the job keeps them apart"),
       field<&T::offset>("offset", "Bytes to skip, as when resuming"),
       field<&T::last>("last", "Skip all but so many bytes of what is there"),
       field<&T::follow>("follow", "Go on until the task ends")}};
  return kRecord;
}

const Record& record_of(Tag<api::EventQuery>) {
  static const Record kRecord{
      "EventQuery",
      {field<&api::EventQuery::jobs>("jobs", "Only these jobs, beginning with their present state"),
       field<&api::EventQuery::brief>("brief",
                                      "Instead only `change`, without data, at most once a second")}};
  return kRecord;
}

}  // namespace muster::format
