#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/job.h"

namespace muster {

// One job of a pipeline. Those of a sweep have one name, and differ in their `matrix`.
struct PipelineJob {
  JobSpec spec;
  Environment matrix;
  std::vector<std::string> after;
  std::vector<std::string> after_failure;
  std::vector<std::string> after_any;

  // "train[lr=0.1,seed=2]".
  [[nodiscard]] std::string label() const;
};

struct PipelineSpec {
  std::string name;
  Environment parameters;
  Environment env;  // Beneath each job's own.
  std::vector<PipelineJob> jobs;
};

// Which jobs of a pipeline wait for which, by their positions.
class PipelineGraph {
 public:
  struct Edge {
    int from = 0;
    Milestone on = Milestone::kCompleted;  // Of several on failure, one is enough.
  };
  struct Flaw {
    int job = 0;
    Error error;
  };

  // A name stands for those of its jobs that agree with the waiting one wherever both have a value. So sweeps
  // over the same values form separate branches.
  [[nodiscard]] static std::expected<PipelineGraph, Flaw> of(const PipelineSpec& spec);

  [[nodiscard]] const std::vector<Edge>& edges_to(int job) const { return edges_[job]; }
  [[nodiscard]] const std::vector<int>& followers_of(int job) const { return followers_[job]; }
  // Each comes after all that it waits for.
  [[nodiscard]] const std::vector<int>& in_order() const { return order_; }

 private:
  [[nodiscard]] std::expected<void, Flaw> connect(const PipelineSpec& spec);
  [[nodiscard]] std::expected<void, Flaw> sort(const PipelineSpec& spec);

  std::vector<std::vector<Edge>> edges_;
  std::vector<std::vector<int>> followers_;
  std::vector<int> order_;
};

// The latest run of one of its jobs.
struct PipelineMember {
  JobId job{};
  JobState state = JobState::kPending;  // Until it has ended.
  bool is_skipped = false;              // It was for a failure that did not happen.
  int runs = 0;

  [[nodiscard]] bool went_wrong() const {
    return is_final(state) && state != JobState::kCompleted && !is_skipped;
  }
};

struct Pipeline {
  JobId id{};  // No job has it.
  std::string name;
  User owner;
  std::set<std::string> queues;
  std::string schedule;  // That has started it,
  std::optional<Instant> due;
  Instant submit;
  std::optional<Instant> end;
  bool is_cancelled = false;
  std::vector<PipelineMember> members;       // As in the spec,
  std::shared_ptr<const PipelineSpec> spec;  // which is stored apart, and which listings leave out.

  // Requires: all its jobs have ended.
  [[nodiscard]] JobState final_state() const;
};

// Checks all but each job by itself. An error about one job names it.
[[nodiscard]] Result<PipelineGraph> graph_of(const PipelineSpec& spec);

}  // namespace muster
