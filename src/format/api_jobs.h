#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "format/records.h"
#include "model/goodput.h"
#include "model/job.h"

// Jobs as the REST API shows them, and the requests about them. The server writes these, the client reads
// them.
namespace muster::api {

struct Task {
  int rank = 0;
  std::string node;
  std::string group;
  std::string pod;
  GpuSet gpus;
  std::optional<MilliGpus> gpu_share;
  std::optional<int> mig_start;
  std::string gpu_type;
  std::string pool;
  MilliCpus cpus;
  std::int64_t memory_bytes = 0;
  std::optional<Instant> end;
  std::optional<Ending> ending;
  std::optional<int> exit_code;
  std::optional<Signal> signal;
  std::string message;
  std::optional<std::int64_t> peak_memory_bytes;
  std::optional<std::int64_t> cpu_ms;

  [[nodiscard]] MilliGpus gpu_amount() const { return gpu_share.value_or(as_milli(gpus.size())); }
};

enum class Culprit : std::uint8_t { kProgram, kHardware };

// Where an attempt's failure began.
struct Blame {
  Culprit culprit = Culprit::kProgram;
  int rank = 0;
  std::string node;
  std::optional<int> gpu;
  std::optional<int> xid;
  std::string text;
  std::optional<std::string> last_lines;
};

struct Attempt {
  Instant start;
  std::optional<Instant> end;
  std::optional<Outcome> outcome;
  bool stopping = false;
  std::optional<int> failed_rank;
  std::optional<Blame> blame;
  std::optional<Stall> stall;
  std::optional<Displacement> displaced;
  std::optional<Instant> saved;
  std::string master_addr;
  int master_port = 0;
  std::vector<int> ports;
  std::vector<Task> tasks;
  std::vector<Extent> extent;
  std::vector<Step> steps;
  std::optional<Instant> suspended;
};

struct ArrayCounts {
  ArraySpec indices;
  std::int64_t size = 0;
  std::int64_t pending = 0;
  std::int64_t running = 0;
  std::int64_t completed = 0;
  std::int64_t failed = 0;
  std::int64_t cancelled = 0;
};

struct Job {
  JobId id{};
  JobRef ref;
  std::string cluster;
  std::string name;
  JobState state = JobState::kPending;
  std::string user;
  std::string space;
  std::string queue;
  std::string node_set;
  std::string project;
  std::string comment;
  std::map<std::string, std::string> notes;
  MilliGpus gpus;
  std::optional<Bytes> gpu_memory;
  std::string mig;
  int nodes = 0;
  std::optional<int> min_nodes;
  std::optional<JobId> pipeline;
  std::string service;
  int priority = 0;
  std::optional<Duration> time;
  std::optional<Duration> expected_time;
  std::optional<Instant> deadline;
  std::optional<Deferral> deferral;
  Instant submit;
  std::optional<Instant> start;
  std::optional<Instant> end;
  std::optional<int> exit_code;
  std::optional<Signal> signal;
  std::optional<std::int64_t> peak_memory_bytes;
  std::string message;
  std::optional<Reason> reason;
  std::optional<Instant> estimated_start;
  std::optional<double> estimated_cost;
  std::optional<double> estimated_carbon_kg;
  std::string currency;
  std::vector<Advice> advice;
  std::vector<std::string> warnings;
  std::vector<Attempt> attempts;
  std::optional<Goodput> goodput;
  std::optional<ArrayCounts> array;
  std::optional<JobSpec> spec;

  [[nodiscard]] bool ended() const { return is_final(state); }
  // As commands take it: 12, 40_3, or west:12 for a peer's.
  [[nodiscard]] std::string address() const { return (cluster.empty() ? "" : cluster + ":") + to_text(ref); }
};

struct JobPage {
  std::vector<Job> jobs;
  std::optional<std::string> next;
};

struct JobQuery {
  bool all = false;
  std::vector<JobState> state;
  std::string user;
  std::string queue;
  std::string name;
  std::optional<JobId> array;
  std::string search;
  bool latest = false;
  JobId after{};
  int limit = 500;
};

struct CancelRequest {
  std::optional<Signal> signal;
  std::optional<Duration> grace;
};

struct OutputQuery {
  std::optional<int> attempt;
  int rank = 0;
  OutputStream stream = OutputStream::kStdout;
  std::int64_t offset = 0;
  std::optional<std::int64_t> last;
  bool follow = false;
};

struct EventQuery {
  std::vector<JobRef> jobs;
  bool brief = false;
};

// Without the spec, which only its owner may see.
[[nodiscard]] Job view_of(const muster::Job& job, std::optional<Reason> reason);

}  // namespace muster::api

namespace muster::format {

[[nodiscard]] const Record& record_of(Tag<api::Job>);
[[nodiscard]] const Record& record_of(Tag<api::JobPage>);
[[nodiscard]] const Record& record_of(Tag<api::JobQuery>);
[[nodiscard]] const Record& record_of(Tag<api::CancelRequest>);
[[nodiscard]] const Record& record_of(Tag<api::OutputQuery>);
[[nodiscard]] const Record& record_of(Tag<api::EventQuery>);

}  // namespace muster::format
