#include "model/pipeline.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "model/limits.h"
#include "model/node.h"
#include "model/text.h"

namespace muster {
namespace {

using Flaw = PipelineGraph::Flaw;
using ByName = std::map<std::string, std::vector<int>>;

bool agree(const Environment& ours, const Environment& theirs) {
  return std::ranges::all_of(ours, [&](const auto& entry) {
    const auto same = theirs.find(entry.first);
    return same == theirs.end() || same->second == entry.second;
  });
}

Result<> check_job(const PipelineJob& job) {
  const JobSpec& spec = job.spec;
  MUSTER_TRY(validate_name("pipeline's job", spec.name));
  if (spec.all_dependencies().empty() && !spec.depends_on_any && !spec.keep_if_unmet && !spec.near &&
      !spec.apart_from)
    return {};
  return fail(ErrorCode::kInvalid, "a pipeline's job can't name other jobs by their ids",
              "use after, after_failure and after_any, with names");
}

Result<std::vector<PipelineGraph::Edge>> edges_of(const PipelineJob& job, const PipelineSpec& spec,
                                                  const ByName& by_name) {
  std::vector<PipelineGraph::Edge> edges;
  std::set<std::string_view> seen;
  for (const auto& [names, on] : {std::pair(&job.after, Milestone::kCompleted),
                                  {&job.after_failure, Milestone::kFailed},
                                  {&job.after_any, Milestone::kEnded}}) {
    for (const std::string& name : *names) {
      const auto named = by_name.find(name);
      if (named == by_name.end()) {
        const auto known = std::views::keys(by_name);
        return fail(ErrorCode::kInvalid,
                    fmt::format("it waits for {}, which is no job of the pipeline", in_quotes(name)),
                    suggest(name, std::vector(known.begin(), known.end())));
      }
      if (!seen.insert(name).second)
        return fail(ErrorCode::kInvalid, fmt::format("it waits for '{}' twice", name), "keep one");
      const std::size_t before = edges.size();
      for (const int other : named->second) {
        if (agree(job.matrix, spec.jobs[other].matrix)) edges.push_back({.from = other, .on = on});
      }
      if (edges.size() == before)
        return fail(ErrorCode::kInvalid,
                    fmt::format("it waits for '{}', but none of those has its values", name),
                    "give both matrices the same values, or their keys other names");
    }
  }
  return edges;
}

}  // namespace

std::string PipelineJob::label() const {
  if (matrix.empty()) return spec.name;
  std::vector<std::string> values;
  for (const auto& [key, value] : matrix) values.push_back(fmt::format("{}={}", key, value));
  return fmt::format("{}[{}]", spec.name, joined(values, ",")).substr(0, limits::kNameBytes);
}

std::expected<PipelineGraph, Flaw> PipelineGraph::of(const PipelineSpec& spec) {
  PipelineGraph graph;
  MUSTER_TRY(graph.connect(spec));
  MUSTER_TRY(graph.sort(spec));
  return graph;
}

std::expected<void, Flaw> PipelineGraph::connect(const PipelineSpec& spec) {
  ByName by_name;
  std::set<std::pair<std::string, Environment>> seen;
  for (int at = 0; at < std::ssize(spec.jobs); ++at) {
    const PipelineJob& job = spec.jobs[at];
    if (const Result<> valid = check_job(job); !valid) return std::unexpected(Flaw{at, valid.error()});
    if (!seen.emplace(job.spec.name, job.matrix).second)
      return std::unexpected(
          Flaw{at, {.message = "it is there twice", .hint = "give each job a name of its own"}});
    by_name[job.spec.name].push_back(at);
  }

  followers_.resize(spec.jobs.size());
  std::size_t count = 0;
  for (int at = 0; at < std::ssize(spec.jobs); ++at) {
    Result<std::vector<Edge>> edges = edges_of(spec.jobs[at], spec, by_name);
    if (!edges) return std::unexpected(Flaw{at, edges.error()});
    count += edges->size();
    if (count > limits::kPipelineEdges) {
      return std::unexpected(
          Flaw{at,
               {.code = ErrorCode::kTooLarge,
                .message = fmt::format("a pipeline may have up to {} dependencies", limits::kPipelineEdges),
                .hint = "put a single job between two large sweeps"}});
    }
    for (const Edge& edge : edges_.emplace_back(std::move(*edges))) followers_[edge.from].push_back(at);
  }
  return {};
}

std::expected<void, Flaw> PipelineGraph::sort(const PipelineSpec& spec) {
  std::vector<std::size_t> open(edges_.size());
  std::set<int> ready;  // So that the order is the file's, as far as it can be.
  for (int at = 0; at < std::ssize(edges_); ++at) {
    open[at] = edges_[at].size();
    if (open[at] == 0) ready.insert(at);
  }
  while (!ready.empty()) {
    for (const int follower : followers_[order_.emplace_back(ready.extract(ready.begin()).value())]) {
      if (--open[follower] == 0) ready.insert(follower);
    }
  }
  if (order_.size() == edges_.size()) return {};

  // Each that is left waits for another that is, so going back must come round.
  const auto is_left = [&](int job) { return open[job] > 0; };
  const auto back_from = [&](int job) {
    return std::ranges::find_if(edges_[job], is_left, &Edge::from)->from;
  };
  int start = *std::ranges::find_if(std::views::iota(0, INT_MAX), is_left);
  for (std::set<int> seen; seen.insert(start).second;) start = back_from(start);
  std::vector names{spec.jobs[start].spec.name};
  for (int job = back_from(start); job != start; job = back_from(job))
    names.push_back(spec.jobs[job].spec.name);
  names.push_back(names.front());
  return std::unexpected(Flaw{
      start, {.message = "it is in a cycle: " + joined(names, " waits for "), .hint = "drop one of those"}});
}

JobState Pipeline::final_state() const {
  if (is_cancelled) return JobState::kCancelled;
  const auto has_failed = [](const PipelineMember& member) {
    return member.state == JobState::kFailed || member.state == JobState::kTimeout;
  };
  if (std::ranges::any_of(members, has_failed)) return JobState::kFailed;
  return std::ranges::any_of(members, &PipelineMember::went_wrong) ? JobState::kCancelled
                                                                   : JobState::kCompleted;
}

Result<PipelineGraph> graph_of(const PipelineSpec& spec) {
  MUSTER_TRY(validate_name("pipeline", spec.name));
  if (spec.jobs.empty())
    return fail(ErrorCode::kInvalid, "the pipeline has no jobs", "list them under `jobs`");
  if (spec.jobs.size() > limits::kPipelineJobs) {
    return fail(ErrorCode::kTooLarge, fmt::format("a pipeline may have up to {} jobs", limits::kPipelineJobs),
                "an array counts as one");
  }
  std::expected<PipelineGraph, Flaw> graph = PipelineGraph::of(spec);
  if (graph) return std::move(*graph);
  const auto& [job, error] = graph.error();
  return fail(error.code, fmt::format("job {}: {}", in_quotes(spec.jobs[job].label()), error.message),
              error.hint);
}

}  // namespace muster
