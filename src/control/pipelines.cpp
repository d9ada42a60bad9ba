#include "control/pipelines.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "control/job_commands.h"
#include "control/schedules.h"
#include "control/submission.h"
#include "model/text.h"

namespace muster::control {
namespace {

using Edge = PipelineGraph::Edge;
using Submissions = std::vector<std::pair<int, Submission>>;  // By position, in the graph's order.

// So that the jobs of one run can find each other's files, also when some are run again.
void put_id_in_paths(JobSpec& spec, JobId pipeline) {
  const auto fill = [id = to_text(pipeline)](std::string& path) {
    constexpr std::string_view kPlaceholder = "{pipeline}";
    for (std::size_t at = 0; (at = path.find(kPlaceholder, at)) != std::string::npos;)
      path.replace(at, kPlaceholder.size(), id);
  };
  for (std::string* path : {&spec.output, &spec.error, &spec.input, &spec.checkpoint_dir}) fill(*path);
  for (Transfers* transfers : {&spec.staging.inputs, &spec.staging.outputs}) {
    for (auto& [name, place] : *transfers) fill(place);
  }
}

// Values reach a program only as variables, or as whole words of its command.
JobSpec spec_of(const PipelineSpec& pipeline, const PipelineJob& job, JobId id) {
  JobSpec spec = job.spec;
  put_id_in_paths(spec, id);
  spec.name = job.label();
  Environment& env = spec.env.edit();
  for (const Environment* values : {&job.matrix, &pipeline.parameters}) {
    env.insert(values->begin(), values->end());
    for (const auto& [name, value] : *values) spec.container.keep_env.push_back(name);
  }
  env.insert(pipeline.env.begin(), pipeline.env.end());
  return spec;
}

// All of them, or the first refusal.
Result<Submissions> checked(State& state, const PipelineSpec& spec, const User& owner, JobId id,
                            std::span<const int> positions) {
  Submissions all;
  std::vector<std::string> queues;
  for (const int position : positions) {
    Submission submission{.spec = spec_of(spec, spec.jobs[position], id), .owner = owner};
    if (const Result<> valid = check_submission(state, submission, queues); !valid) {
      const Error& error = valid.error();
      return fail(error.code,
                  fmt::format("job {}: {}", in_quotes(spec.jobs[position].label()), error.message),
                  error.hint);
    }
    queues.push_back(submission.spec.queue);
    all.emplace_back(position, std::move(submission));
  }
  return all;
}

// It waits for any of several to fail, which no dependency can say, so it waits for them all to end.
void skip_if_needless(State& state, PipelineRun& run, int position) {
  std::vector<PipelineMember>& members = run.record.members;
  bool awaits_a_failure = false;
  for (const Edge& edge : run.graph.edges_to(position)) {
    if (edge.on != Milestone::kFailed) continue;
    if (!is_final(members[edge.from].state) || members[edge.from].went_wrong()) return;
    awaits_a_failure = true;
  }
  if (!awaits_a_failure || is_final(members[position].state) || state.job(members[position].job).ended())
    return;
  members[position].is_skipped = true;
  cancel_job(state, members[position].job, "it was skipped, since nothing that it waited for had failed", {});
}

void accept_all(State& state, PipelineRun& run, Submissions submissions) {
  Pipeline& pipeline = run.record;
  for (auto& [position, submission] : submissions) {
    submission.spec.part_of.pipeline = pipeline.id;
    for (const Edge& edge : run.graph.edges_to(position)) {
      const PipelineMember& other = pipeline.members[edge.from];
      submission.spec.depends.push_back(
          {.on = edge.on == Milestone::kFailed ? Milestone::kEnded : edge.on, .job = {.id = other.job}});
      if (is_final(other.state)) submission.history.emplace(JobRef{.id = other.job}, other.state);
    }
    pipeline.queues.insert(submission.spec.queue);
    PipelineMember& member = pipeline.members[position];
    member = {.job = accept(state, std::move(submission)), .runs = member.runs + 1};
    skip_if_needless(state, run, position);
  }
  state.workflows.changed_pipelines.insert(pipeline.id);
}

// Those that went wrong, and all that follows from them.
std::vector<int> to_run_again(const PipelineRun& run) {
  std::vector<bool> is_due(run.record.members.size());
  std::vector<int> positions;
  for (const int position : run.graph.in_order()) {
    is_due[position] = run.record.members[position].went_wrong() ||
                       std::ranges::any_of(run.graph.edges_to(position),
                                           [&](const Edge& edge) -> bool { return is_due[edge.from]; });
    if (is_due[position]) positions.push_back(position);
  }
  return positions;
}

}  // namespace

Result<> check_pipeline(State& state, const PipelineSpec& spec, const User& owner) {
  const Result<PipelineGraph> graph = graph_of(spec);
  MUSTER_TRY(graph);
  MUSTER_TRY(checked(state, spec, owner, state.next_job, graph->in_order()));
  return {};
}

Result<JobId> submit_pipeline(State& state, Pipeline draft) {
  Result<PipelineGraph> graph = graph_of(*draft.spec);
  MUSTER_TRY(graph);
  Result<Submissions> submissions =
      checked(state, *draft.spec, draft.owner, state.next_job, graph->in_order());
  MUSTER_TRY(submissions);

  const JobId id = draft.id = std::exchange(state.next_job, JobId{std::to_underlying(state.next_job) + 1});
  draft.name = draft.spec->name;
  draft.submit = state.now;
  draft.members.resize(draft.spec->jobs.size());
  state.workflows.new_pipelines.insert(id);
  accept_all(state, state.workflows.pipelines[id] = {std::move(draft), std::move(*graph)},
             std::move(*submissions));
  return id;
}

void cancel_pipeline(State& state, JobId id, const std::string& why, std::optional<Uid> by) {
  const auto run = state.workflows.pipelines.find(id);
  if (run == state.workflows.pipelines.end() || run->second.record.end) return;
  run->second.record.is_cancelled = true;
  state.workflows.changed_pipelines.insert(id);
  for (const PipelineMember& member : run->second.record.members) {
    if (!is_final(member.state) && !state.job(member.job).ended())
      cancel_job(state, member.job, why, {.by = by});
  }
}

Result<> rerun_pipeline(State& state, const Pipeline& stored) {
  const auto held = state.workflows.pipelines.find(stored.id);
  PipelineRun run = held == state.workflows.pipelines.end()
                        ? PipelineRun{stored, PipelineGraph::of(*stored.spec).value()}
                        : held->second;
  if (!run.record.end) {
    return fail(ErrorCode::kConflict, fmt::format("pipeline {} has not ended", to_text(stored.id)),
                "wait for it, or cancel it first");
  }
  const std::vector<int> positions = to_run_again(run);
  if (positions.empty())
    return fail(ErrorCode::kConflict, fmt::format("nothing of pipeline {} has failed", to_text(stored.id)),
                "submit it anew");
  Result<Submissions> submissions = checked(state, *run.record.spec, run.record.owner, stored.id, positions);
  MUSTER_TRY(submissions);

  run.record.end.reset();
  run.record.is_cancelled = false;
  accept_all(state, state.workflows.pipelines[stored.id] = std::move(run), std::move(*submissions));
  return {};
}

void count_ended_member(State& state, JobId job) {
  const auto found = state.workflows.pipelines.find(*state.job(job).spec->part_of.pipeline);
  if (found == state.workflows.pipelines.end()) return;  // A forecast has only the jobs.
  PipelineRun& run = found->second;
  std::vector<PipelineMember>& members = run.record.members;
  const auto position =
      static_cast<int>(std::ranges::find(members, job, &PipelineMember::job) - members.begin());
  PipelineMember& member = members.at(position);
  member.state = state.job(job).state;
  member.is_skipped |= std::ranges::any_of(run.graph.edges_to(position), [&](const Edge& edge) {
    return edge.on == Milestone::kCompleted && members[edge.from].is_skipped;
  });
  state.workflows.changed_pipelines.insert(run.record.id);
  for (const int follower : run.graph.followers_of(position)) skip_if_needless(state, run, follower);

  if (!std::ranges::all_of(members, is_final, &PipelineMember::state)) return;
  run.record.end = state.now;
  start_what_is_owed(state, run.record.schedule);
}

}  // namespace muster::control
